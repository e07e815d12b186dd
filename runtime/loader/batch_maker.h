#pragma once

#include <memory>
#include <span>

#include "runtime/core/machine.h"
#include "runtime/dataset/store/reader.h"
#include "runtime/dispatch/variants.h"
#include "runtime/loader/buffer_pool.h"

// Batches from a prepared dataset.
namespace calotype {

/// Gathers a dataset's rows into batches of another type or layout. Any thread may use it.
class BatchMaker {
 public:
  /// `wanted` is the dataset's recipe with another type, layout, scale, mean or deviation. Stored
  /// floats keep their own last three.
  BatchMaker(std::shared_ptr<const DatasetReader> reader, const Recipe& wanted,
             const Schedule& schedule);

  [[nodiscard]] Tensor make(std::span<const int64_t> rows) const;

 private:
  void fill(const Tensor& out, const Tensor& stored, std::span<const int32_t> order,
            bool streams) const;
  void normalise(const Tensor& out, const Tensor& stored, std::span<const int32_t> order) const;

  std::shared_ptr<const DatasetReader> reader_;
  Recipe wanted_;
  Schedule schedule_;
  Tensor table_;
  /// For 16-bit samples that become floats.
  Tensor wide_table_;
  const Variant* variant_ = nullptr;
  std::shared_ptr<BufferPool> pool_;
  int ranks_here_ = ranks_on_this_machine();
};

}  // namespace calotype
