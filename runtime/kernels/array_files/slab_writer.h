#pragma once

#include <filesystem>
#include <span>

#include "runtime/base/files/atomic_file.h"
#include "runtime/compute/tensor/slabs.h"

// Writes an array to a file a part at a time.
namespace calotype::detail {

/// Writes a file from front to back, an array a few megabytes at a time.
class SlabWriter {
 public:
  explicit SlabWriter(const std::filesystem::path& path) : file_(path) {}

  void append(std::span<const uint8_t> bytes);

  /// Appends an array in C order, calling `fill(slab, out)` for each piece, and at least once.
  void append(const Dims& shape, DType dtype, FunctionRef<void(const Slab&, const Tensor&)> fill);

  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  uint64_t size_ = 0;
};

}  // namespace calotype::detail
