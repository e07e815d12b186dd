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
  /// In the order of the images.
  std::optional<Images> masks;
  augment::Pipeline pipeline;
  LoaderOptions options;
  Isa isa;
  int threads;
  /// For each image, whether it has been read to its end. Until then, damage below a crop must be
  /// found, or whether a file is skipped would depend on the draws.
  std::vector<std::atomic<bool>> is_known_whole;
  /// The kinds that have had their warning.
  std::atomic<Remarks> remarked = 0;
  std::shared_ptr<BufferPool> buffers = std::make_shared<BufferPool>();
  std::shared_ptr<BufferPool> mask_buffers = std::make_shared<BufferPool>();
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

  /// Of the latest sample, as Pipeline::run_on_mask() gives it. Empty without masks.
  [[nodiscard]] const Tensor& mask() const { return mask_; }

 private:
  void make_mask(const Images& masks, int64_t position, const augment::Plan& plan, Size picture,
                 bool is_known_whole);
  void warn_once(Remarks remarks, const Images& images, int64_t position);

  LoaderSetup& setup_;
  ImageWorker worker_;
  ImageWorker mask_worker_;
  Tensor mask_;
  augment::Canvas canvas_;
  StageTimes times_;
};

}  // namespace calotype
