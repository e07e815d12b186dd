#pragma once

#include <filesystem>

#include "runtime/compute/tensor/mapped_file.h"
#include "runtime/kernels/array_files/npy.h"

// Reads and writes .npy files.
namespace calotype {

/// Reads only the header. Errors give the cause and leave the file's name to the caller.
NpyHeader read_npy_header(const std::filesystem::path& path);

/// The header for an array of this machine's byte order.
std::string make_npy_header(DType dtype, const Dims& shape, bool fortran_order);

/// A mapped .npy file of any type but objects and structures. Errors name the file.
class NpyFile {
 public:
  explicit NpyFile(MappedFile file);

  [[nodiscard]] const MappedFile& file() const { return file_; }
  [[nodiscard]] const NpyHeader& header() const { return header_; }
  /// Whether the byte order is not this machine's.
  [[nodiscard]] bool swapped() const { return type_.swapped; }

  /// The numbers, in the file's byte order. Throws for a type that is no DType.
  [[nodiscard]] Tensor stored() const;
  /// The elements as unsigned words, whatever their type. If an element is not one word,
  /// there is a further dimension.
  [[nodiscard]] Tensor words() const;

 private:
  [[nodiscard]] Tensor view(DType word) const;

  MappedFile file_;
  NpyHeader header_;
  NpyType type_{};
};

/// Reverses the bytes of each element of a contiguous tensor.
void swap_bytes(const Tensor& tensor);

/// `stored` itself, or if it is `swapped` a copy that is not.
Tensor in_native_order(const Tensor& stored, bool swapped);

}  // namespace calotype
