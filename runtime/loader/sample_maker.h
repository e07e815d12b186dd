#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "calotype/dataset/stage_times.h"
#include "runtime/augment/pipeline.h"
#include "runtime/loader/buffer_pool.h"
#include "runtime/loader/epoch_order.h"
#include "runtime/loader/sample_source.h"

// From a position in the source to a transformed image.
namespace calotype {

/// What all the threads of a loader share.
struct LoaderSetup {
  LoaderSetup(const Images& source, const transforms::Compose& transforms,
              const LoaderOptions& given);

  Images images;
  augment::Pipeline pipeline;
  LoaderOptions options;
  Isa isa;
  int threads;
  /// For each image, whether it has been read to its end. Until then, damage below a crop must be
  /// found, or whether a file is skipped would depend on the draws.
  std::vector<std::atomic<bool>> is_known_whole;
  std::shared_ptr<BufferPool> buffers = std::make_shared<BufferPool>();
};

/// Use one per thread.
class SampleMaker {
 public:
  SampleMaker(LoaderSetup& setup, MemoryBudget& budget);

  /// `place` gives the dense tensor to write to, for the sample's shape. Errors name the image.
  void make(const SampleId& id, FunctionRef<Tensor(const Dims&)> place, Json* draws = nullptr);
  /// In new memory.
  Tensor make(const SampleId& id, Json* draws = nullptr);

  /// Of the latest sample. The transforms count as resizing.
  [[nodiscard]] const StageTimes& times() const { return times_; }

 private:
  LoaderSetup& setup_;
  ImageWorker worker_;
  augment::Canvas canvas_;
  StageTimes times_;
};

/// Whether the error is the image's own fault, and not that of the transforms or the machine.
bool is_fault_of_image(const Error& error);

}  // namespace calotype
