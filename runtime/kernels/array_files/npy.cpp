#include "runtime/kernels/array_files/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

#include "calotype/core/error.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

[[noreturn]] void damaged(std::string_view cause) {
  throw Error(ErrorCode::bad_data, fmt::format("damaged .npy header ({})", cause));
}

/// Takes a decimal number off the front of `text`.
std::optional<uint64_t> take_number(std::string_view& text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc() ? std::optional(number) : std::nullopt;
}

/// Reads the Python dict that a header is.
class DictReader {
 public:
  explicit DictReader(std::string_view text) : rest_(text) {}

  NpyHeader read() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<uint64_t>> shape;
    expect("{", "no dict");
    read_items("}", "bad dict", [&] {
      const std::string_view key = read_string("bad key");
      expect(":", "bad dict");
      if (key == "descr") {
        descr = read_descr();
      } else if (key == "fortran_order") {
        fortran_order = read_order();
      } else if (key == "shape") {
        shape = read_shape();
      } else {
        skip_value();
      }
    });
    if (!descr || !shape) {
      damaged(descr ? "no shape" : "no descr");
    }
    if (!fortran_order) {
      damaged("no fortran_order");
    }
    // Anything else here means a wrong length, and so data read from the wrong place.
    if (rest_.find_first_not_of(std::string_view(" \t\r\n\0", 5)) != std::string_view::npos) {
      damaged("more than the dict");
    }
    return {std::string(*descr), *fortran_order, *shape};
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view token) {
    skip_spaces();
    const bool found = rest_.starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token, std::string_view fault) {
    if (!take(token)) {
      damaged(fault);
    }
  }

  template <typename ReadItem>
  void read_items(std::string_view closing, std::string_view fault, ReadItem read_item) {
    while (!take(closing)) {
      read_item();
      if (!take(",")) {
        expect(closing, fault);
        return;
      }
    }
  }

  std::string_view read_string(std::string_view fault) {
    take("u");  // Python 2 marked Unicode strings.
    if (rest_.starts_with('\'') || rest_.starts_with('"')) {
      for (size_t end = 1; end < rest_.size(); end += rest_[end] == '\\' ? 2 : 1) {
        if (rest_[end] == rest_[0]) {
          const std::string_view text = rest_.substr(1, end - 1);
          rest_.remove_prefix(end + 1);
          return text;
        }
      }
    }
    damaged(fault);
  }

  /// Goes to the comma or bracket that ends a value.
  void skip_value() {
    for (size_t depth = 0; !rest_.empty();) {
      const char next = rest_[0];
      const bool closes = next == ')' || next == ']' || next == '}';
      if (depth == 0 && (closes || next == ',')) {
        return;
      }
      if (next == '\'' || next == '"') {
        read_string("open string");
        continue;
      }
      depth += next == '(' || next == '[' || next == '{' ? 1 : 0;
      depth -= closes ? 1 : 0;
      rest_.remove_prefix(1);
    }
  }

  std::string_view read_descr() {
    skip_spaces();
    if (rest_.starts_with('[') || rest_.starts_with('(')) {
      skip_value();
      return "structured";
    }
    return read_string("bad descr");
  }

  bool read_order() {
    const bool fortran = take("True");
    if (!fortran) {
      expect("False", "bad fortran_order");
    }
    return fortran;
  }

  std::vector<uint64_t> read_shape() {
    std::vector<uint64_t> shape;
    expect("(", "bad shape");
    read_items(")", "bad shape", [&] {
      const std::optional<uint64_t> size = take_number(rest_);
      if (!size || *size > INT64_MAX) {
        damaged("bad shape");
      }
      shape.push_back(*size);
      take("L");  // Python 2 marked long integers.
    });
    return shape;
  }

  std::string_view rest_;
};

uint64_t data_size_of(const NpyHeader& header) {
  const std::optional<NpyType> type = parse_npy_type(header.descr);
  uint64_t bytes = type ? type->size : 0;
  for (const uint64_t extent : header.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      damaged("impossible shape");
    }
  }
  return bytes;
}

bool is_time_unit(std::string_view text) {
  return text.size() > 2 && text.front() == '[' && text.back() == ']' &&
         std::all_of(text.begin() + 1, text.end() - 1,
                     [](uint8_t c) { return std::isalnum(c) != 0; });
}

}  // namespace

std::optional<NpyType> parse_npy_type(std::string_view descr) {
  constexpr size_t longest = 32;
  const bool swapped = descr.starts_with(std::endian::native == std::endian::little ? '>' : '<');
  if (descr.find_first_of("<>|=") == 0) {
    descr.remove_prefix(1);
  }
  if (descr.find_first_of("biufcSUVMm") != 0 || descr.size() > longest) {
    return std::nullopt;
  }
  const char kind = descr[0];
  descr.remove_prefix(1);
  const std::optional<uint64_t> size = take_number(descr);
  const bool is_time = kind == 'M' || kind == 'm';
  if (!size || *size > INT32_MAX || !(descr.empty() || (is_time && is_time_unit(descr)))) {
    return std::nullopt;
  }
  return NpyType{kind, kind == 'U' ? 4 * *size : *size, swapped};
}

std::string make_npy_header(std::string_view descr, std::span<const uint64_t> shape,
                            bool fortran_order) {
  constexpr size_t before_dict = 10;
  constexpr size_t alignment = 64;
  const std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                                       descr, fortran_order ? "True" : "False",
                                       fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  const size_t dict_size =
      std::max(npy_header_size, (before_dict + dict.size() + alignment) / alignment * alignment) -
      before_dict;
  std::string header(npy_magic);
  header += {1, 0, static_cast<char>(dict_size), static_cast<char>(dict_size >> 8)};
  return header + fmt::format("{:<{}}\n", dict, dict_size - 1);
}

bool is_npy(std::span<const uint8_t> head) {
  return text_of(head).starts_with(npy_magic);
}

NpyHeader parse_npy_header(std::span<const uint8_t> head, uint64_t file_size) {
  if (!is_npy(head)) {
    throw Error(ErrorCode::bad_data, text_of(head).starts_with("PK\3\4")
                                         ? "not a .npy file, but an archive such as .npz; unzip it"
                                         : "not a .npy file");
  }
  if (head.size() < 12) {
    damaged("cut off");
  }
  const int version = head[6];
  if (version < 1 || version > 3) {
    damaged(fmt::format("version {}", version));
  }
  const size_t dict_offset = version == 1 ? 10 : 12;
  size_t dict_size = 0;
  for (size_t i = dict_offset; i > 8; --i) {
    dict_size = dict_size << 8 | head[i - 1];
  }
  if (dict_size > head.size() - dict_offset) {
    damaged(head.size() < file_size ? "too long" : "cut off");
  }
  NpyHeader header = DictReader(text_of(head.subspan(dict_offset, dict_size))).read();
  header.data_offset = dict_offset + dict_size;
  header.data_size = data_size_of(header);
  if (file_size - header.data_offset < header.data_size) {
    throw Error(ErrorCode::bad_data, fmt::format("truncated .npy: {} of {} bytes of data",
                                                 file_size - header.data_offset, header.data_size));
  }
  // Not every writer ends its header with a newline, but then the sizes must add up.
  if (head[header.data_offset - 1] != '\n' && file_size - header.data_offset != header.data_size) {
    damaged("wrong length");
  }
  return header;
}

std::string dtype_name(const std::string& descr) {
  const NpyType type = parse_npy_type(descr).value_or(NpyType{});
  const uint64_t bits = 8 * type.size;
  switch (type.kind) {
    case 'b':
      return "bool";
    case 'i':
      return fmt::format("int{}", bits);
    case 'u':
      return fmt::format("uint{}", bits);
    case 'f':
      return fmt::format("float{}", bits);
    case 'c':
      return fmt::format("complex{}", bits);
    default:
      return descr;
  }
}

}  // namespace calotype
