#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// The header of NumPy's .npy format. Errors give the cause and leave the file's name to the caller.
namespace calotype {

/// A type string such as "<f8", taken apart.
struct NpyType {
  /// NumPy's letter: b, i, u, f, c for numbers; S, U, V for strings and bytes; M, m for times.
  char kind;
  /// Of one element, in bytes.
  uint64_t size;
  /// Whether the byte order is not this machine's.
  bool swapped;
};

/// Nothing for objects, structured types, and what is no type at all.
std::optional<NpyType> parse_npy_type(std::string_view descr);

struct NpyHeader {
  /// NumPy's type string, such as "|u1", or "structured".
  std::string descr;
  bool fortran_order = false;
  std::vector<uint64_t> shape;
  uint64_t data_offset = 0;
  /// 0 if parse_npy_type() does not know the type.
  uint64_t data_size = 0;
};

/// The size of the header that we write for up to four dimensions, so that rows can be written
/// before their count is known.
inline constexpr size_t npy_header_size = 128;

std::string make_npy_header(std::string_view descr, std::span<const uint64_t> shape,
                            bool fortran_order = false);

bool is_npy(std::span<const uint8_t> head);

/// Reads a header of any version from the start of a file, and checks that the file is long enough
/// for its array.
NpyHeader parse_npy_header(std::span<const uint8_t> head, uint64_t file_size);

/// NumPy's name for a type string, such as "uint8"; the string itself for unusual types.
std::string dtype_name(const std::string& descr);

}  // namespace calotype
