#include "runtime/kernels/array_files/npy_file.h"

#include <fmt/core.h>

#include <bit>
#include <numeric>
#include <utility>

#include "runtime/base/files/byte_reader.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

char kind_of(DType dtype) {
  if (is_integer(dtype)) {
    return is_unsigned(dtype) ? 'u' : 'i';
  }
  return is_float(dtype) ? 'f' : 'b';
}

[[noreturn]] void refuse_type(const std::string& descr) {
  std::string cause = fmt::format("the type '{}' is not supported", printable(dtype_name(descr)));
  if (descr == "structured") {
    cause = "a structured array is not supported; save the field that you need";
  } else if (descr == "|O" || descr == "|O8" || descr == "|O4") {
    cause = "an object array holds pickled Python objects, which are never loaded";
  }
  throw Error(ErrorCode::bad_data, cause);
}

template <typename Word, typename Swap>
void swap_each(const Tensor& tensor, Swap swap) {
  auto* words = static_cast<Word*>(tensor.data_ptr());
  std::transform(words, words + tensor.numel(), words, swap);
}

}  // namespace

NpyHeader read_npy_header(const std::filesystem::path& path) {
  constexpr size_t longest_header = 1 << 17;
  FileSource file(path);
  return parse_npy_header(ByteReader(file, longest_header).head(), file.size());
}

std::string make_npy_header(DType dtype, const Dims& shape, bool fortran_order) {
  const char order = std::endian::native == std::endian::little ? '<' : '>';
  return make_npy_header(
      fmt::format("{}{}{}", size_of(dtype) == 1 ? '|' : order, kind_of(dtype), size_of(dtype)),
      std::vector<uint64_t>(shape.begin(), shape.end()), fortran_order);
}

NpyFile::NpyFile(MappedFile file) : file_(std::move(file)) {
  try {
    header_ = parse_npy_header(file_.bytes(), file_.bytes().size());
    const std::optional<NpyType> type = parse_npy_type(header_.descr);
    if (!type) {
      refuse_type(header_.descr);
    }
    type_ = *type;
  } catch (const Error& error) {
    throw error.about(file_.path().native());
  }
}

Tensor NpyFile::view(DType word) const {
  Dims shape = header_.shape;
  if (header_.fortran_order) {
    std::ranges::reverse(shape);
  }
  const int last = shape.size() - 1;
  if (std::cmp_not_equal(type_.size, size_of(word))) {
    shape.push_back(static_cast<int64_t>(type_.size) / size_of(word));
  }
  Tensor words = file_.tensor(header_.data_offset, shape, word);
  for (int k = 0; header_.fortran_order && k < last - k; ++k) {
    words = words.transpose(k, last - k);
  }
  return words;
}

Tensor NpyFile::stored() const {
  try {
    for (size_t k = 0; k < dtype_count; ++k) {
      const auto dtype = static_cast<DType>(k);
      if (kind_of(dtype) == type_.kind && std::cmp_equal(size_of(dtype), type_.size)) {
        return view(dtype);
      }
    }
    refuse_type(header_.descr);
  } catch (const Error& error) {
    throw error.about(file_.path().native());
  }
}

Tensor NpyFile::words() const {
  try {
    return view(detail::integer_dtype(std::gcd(type_.size, 8), false));
  } catch (const Error& error) {
    throw error.about(file_.path().native());
  }
}

void swap_bytes(const Tensor& tensor) {
  if (tensor.element_size() == 2) {
    swap_each<uint16_t>(tensor, [](uint16_t word) { return __builtin_bswap16(word); });
  } else if (tensor.element_size() == 4) {
    swap_each<uint32_t>(tensor, [](uint32_t word) { return __builtin_bswap32(word); });
  } else if (tensor.element_size() == 8) {
    swap_each<uint64_t>(tensor, [](uint64_t word) { return __builtin_bswap64(word); });
  }
}

Tensor in_native_order(const Tensor& stored, bool swapped) {
  if (!swapped) {
    return stored;
  }
  const Tensor copy = stored.clone();
  swap_bytes(copy);
  return copy;
}

}  // namespace calotype
