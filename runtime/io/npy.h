#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace calotype {

struct NpyHeader {
  /// NumPy's type string, such as "|u1", or "structured".
  std::string descr;
  bool fortran_order = false;
  std::vector<uint64_t> shape;
  uint64_t data_offset = 0;
};

/// Every header that we write has this size, so the rows can be written before their count is
/// known.
inline constexpr size_t npy_header_size = 128;

/// The header of a C-order array of up to four dimensions.
std::string make_npy_header(std::string_view descr, std::span<const uint64_t> shape);

bool is_npy(std::span<const uint8_t> head);

/// Reads a header of any version, and checks that the file is long enough for its array. Errors
/// give the cause and leave the file's name to the caller.
NpyHeader read_npy_header(const std::filesystem::path& path);

/// NumPy's name for a type string, such as "uint8"; the string itself for unusual types.
std::string dtype_name(const std::string& descr);

}  // namespace calotype
