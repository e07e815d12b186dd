#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "calotype/tensor/tensor.h"

// Reuses the memory of batches that their users have let go of. New memory would cost more to clear
// than to fill.
namespace calotype {

/// Any thread may use it. It has no lock, which a fork could leave held.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  BufferPool() = default;
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  /// The memory comes back when the last view of it is gone. A pool serves one `dtype`.
  Tensor take(const Dims& shape, DType dtype);

 private:
  std::array<std::atomic<Tensor*>, 2> slots_{};
};

}  // namespace calotype
