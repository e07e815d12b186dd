#include "calotype/io/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "calotype/io/input_file.h"

namespace calotype {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t longest_header = 1 << 17;

[[noreturn]] void damaged(std::string_view cause) {
  throw Error(ErrorCode::bad_data, fmt::format("damaged .npy header ({})", cause));
}

std::string_view skip_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header is a Python dict. Returns the text from the value of `key` on.
std::string_view value_of(std::string_view dict, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const std::string quoted = fmt::format("{0}{1}{0}", quote, key);
    for (size_t at = 0; (at = dict.find(quoted, at)) != std::string_view::npos; ++at) {
      // A structured type may have a field of the same name, but no colon follows that.
      const std::string_view rest = skip_any(dict.substr(at + quoted.size()), " ");
      if (rest.starts_with(':')) {
        return skip_any(rest.substr(1), " ");
      }
    }
  }
  damaged(fmt::format("no {}", key));
}

std::string parse_descr(std::string_view text) {
  if (text.starts_with('[')) {
    return "structured";
  }
  const bool quoted = text.starts_with('\'') || text.starts_with('"');
  const size_t end = quoted ? text.find(text[0], 1) : std::string_view::npos;
  if (end == std::string_view::npos) {
    damaged("bad descr");
  }
  return std::string(text.substr(1, end - 1));
}

std::vector<uint64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) {
    damaged("bad shape");
  }
  std::vector<uint64_t> shape;
  // Python 2 wrote long integers with an L.
  for (text.remove_prefix(1); !(text = skip_any(text, " ,L")).starts_with(')');) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) {
      damaged("bad shape");
    }
    text.remove_prefix(end - text.data());
  }
  return shape;
}

/// The bytes of one element of a numeric type; 0 for any other.
unsigned item_size(std::string_view descr) {
  unsigned size = 0;
  if (descr.size() > 2 && std::string_view("biufc").find(descr[1]) != std::string_view::npos) {
    std::from_chars(descr.data() + 2, descr.data() + descr.size(), size);
  }
  return size;
}

void check_length(const NpyHeader& header, uint64_t file_size) {
  uint64_t bytes = item_size(header.descr);
  for (const uint64_t extent : header.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      damaged("impossible shape");
    }
  }
  if (file_size - header.data_offset < bytes) {
    throw Error(ErrorCode::bad_data, fmt::format("truncated .npy: {} of {} bytes of data",
                                                 file_size - header.data_offset, bytes));
  }
}

}  // namespace

std::string make_npy_header(std::string_view descr, std::span<const uint64_t> shape) {
  constexpr size_t dict_size = npy_header_size - 10;
  const std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", descr,
                  fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  std::string header(magic);
  header += {1, 0, dict_size, 0};
  return header + fmt::format("{:<{}}\n", dict, dict_size - 1);
}

bool is_npy(std::span<const uint8_t> head) {
  return head.size() >= magic.size() &&
         std::ranges::equal(head.first(magic.size()), bytes_of(magic));
}

NpyHeader read_npy_header(const std::filesystem::path& path) {
  InputFile file(longest_header);
  file.open(path);
  const std::span<const uint8_t> head = file.head();
  if (!is_npy(head) || head.size() < 12) {
    throw Error(ErrorCode::bad_data, "not a .npy file");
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
    damaged("cut off or too long");
  }
  const std::string_view dict(reinterpret_cast<const char*>(head.data()) + dict_offset, dict_size);
  NpyHeader header{parse_descr(value_of(dict, "descr")),
                   value_of(dict, "fortran_order").starts_with("True"),
                   parse_shape(value_of(dict, "shape")), dict_offset + dict_size};
  check_length(header, file.size());
  return header;
}

std::string dtype_name(const std::string& descr) {
  const unsigned bits = 8 * item_size(descr);
  switch (bits == 0 ? '\0' : descr[1]) {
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
