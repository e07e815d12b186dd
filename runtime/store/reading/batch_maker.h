#pragma once

#include <deque>
#include <memory>
#include <span>

#include "runtime/base/machine.h"
#include "runtime/engine/buffer_pool.h"
#include "runtime/engine/engine.h"
#include "runtime/kernels/pack.h"
#include "runtime/store/reading/reader.h"

// Batches from a prepared dataset.
namespace calotype {

/// Gathers a dataset's rows into batches of another type or layout. Any thread may use it.
class BatchMaker {
 public:
  /// `wanted` is the dataset's recipe with another type, layout, scale, mean or deviation. Stored
  /// floats keep their own last three.
  BatchMaker(std::shared_ptr<const DatasetReader> reader, const Recipe& wanted,
             const Schedule& schedule);

  /// The disk is also asked for the rows of `coming`.
  [[nodiscard]] Tensor make(std::span<const int64_t> rows, std::span<const int64_t> coming) const;

 private:
  friend class BatchQueue;
  struct Batch;

  [[nodiscard]] std::shared_ptr<const Batch> begin(std::span<const int64_t> rows) const;
  void fill(const Batch& batch, size_t stretch) const;
  [[nodiscard]] int threads_for(int64_t bytes) const;

  std::shared_ptr<const DatasetReader> reader_;
  Recipe wanted_;
  Schedule schedule_;
  Tensor table_;
  std::shared_ptr<BufferPool> pool_;
  int ranks_here_ = ranks_on_this_machine();
};

/// Makes batches on the engine's threads, while the caller uses earlier ones.
class BatchQueue {
 public:
  explicit BatchQueue(std::shared_ptr<const BatchMaker> maker);

  /// False in a forked child, which has none of the threads.
  [[nodiscard]] bool is_usable() const { return engine_.is_usable(); }
  /// As BatchMaker::make().
  void add(std::span<const int64_t> rows, std::vector<int64_t> coming);
  Tensor take();

 private:
  std::shared_ptr<const BatchMaker> maker_;
  std::deque<std::shared_ptr<const BatchMaker::Batch>> batches_;
  Engine engine_;
};

}  // namespace calotype
