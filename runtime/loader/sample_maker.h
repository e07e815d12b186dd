#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "calotype/dataset/stage_times.h"
#include "runtime/augment/pipeline.h"
#include "runtime/loader/buffer_pool.h"
#include "runtime/loader/dealer.h"
#include "runtime/loader/sample_source.h"
#include "runtime/loader/skips.h"

// From a position in the source to a transformed image.
namespace calotype {

/// What all the threads of a loader share.
struct LoaderSetup {
  /// The options' masks are in the order of the images. `gives_labels` is false if masks or other
  /// targets take the labels' place.
  LoaderSetup(const Images& source, const transforms::Compose& transforms,
              const LoaderOptions& given, bool gives_labels);

  /// False for an image without a class, among images that have one.
  [[nodiscard]] bool loads(int64_t position) const {
    return !needs_label || images.source().label(position) >= 0;
  }
  /// All that it loads.
  [[nodiscard]] std::vector<uint32_t> positions() const;

  Images images;
  std::optional<Images> masks;
  augment::Pipeline pipeline;
  LoaderOptions options;
  Isa isa;
  bool needs_label = false;
  Skips skips;
  LoaderStats stats;
  /// For each image, whether it has been read to its end. Until then, damage below a crop must be
  /// found, or whether a file is skipped would depend on the draws.
  std::vector<std::atomic<bool>> is_known_whole;
  /// For each image, whether a batch has had it.
  std::vector<std::atomic<bool>> was_loaded;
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
                 const SampleSource::Origin& image, bool is_known_whole);
  void warn_once(Remarks remarks, const Images& images, int64_t position);

  LoaderSetup& setup_;
  ImageWorker worker_;
  ImageWorker mask_worker_;
  Tensor mask_;
  augment::Canvas canvas_;
  StageTimes times_;
};

/// What a batch holds for this position in this epoch, with the seed of `options`.
Sample make_sample(LoaderSetup& setup, const LoaderOptions& options, int64_t epoch,
                   int64_t position);

/// Throws where the default alpha, depth or colour would spoil these images.
void check_defaults(const Images& images, const LoaderOptions& options);

/// Throws for a batch size or a rank that cannot be.
void check_sharing(const LoaderOptions& options);

}  // namespace calotype
