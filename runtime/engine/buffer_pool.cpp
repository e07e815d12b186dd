#include "runtime/engine/buffer_pool.h"

namespace calotype {

BufferPool::~BufferPool() {
  for (const std::atomic<Tensor*>& slot : slots_) {
    delete slot.load();
  }
}

Tensor BufferPool::take(const Dims& shape, DType dtype) {
  std::unique_ptr<Tensor> block;
  for (std::atomic<Tensor*>& slot : slots_) {
    if (!block || block->shape() != shape) {
      block.reset(slot.exchange(nullptr));
    }
  }
  if (!block || block->shape() != shape) {
    block = std::make_unique<Tensor>(empty(shape, dtype));
  }
  TensorMemory memory = block->memory();
  memory.owner = std::shared_ptr<Tensor>(block.release(), [home = weak_from_this()](Tensor* used) {
    if (const std::shared_ptr<BufferPool> pool = home.lock()) {
      for (std::atomic<Tensor*>& slot : pool->slots_) {
        used = used == nullptr ? nullptr : slot.exchange(used);
      }
    }
    delete used;
  });
  return Tensor(memory);
}

}  // namespace calotype
