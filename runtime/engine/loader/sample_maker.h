#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/engine/buffer_pool.h"
#include "runtime/engine/loader/dealer.h"
#include "runtime/engine/loader/skips.h"
#include "runtime/execute/picture_reader.h"
#include "runtime/execute/transforms/transforms.h"
#include "runtime/sources/catalog.h"

// From a position in the source to a transformed image.
namespace calotype {

/// What all the threads of a loader share.
struct LoaderSetup {
  /// The options' masks are in the order of the images. `gives_labels` is false if masks or other
  /// targets take the labels' place.
  LoaderSetup(const Images& source, const Json& descriptions, const LoaderOptions& given,
              bool gives_labels);

  /// False for an image without a class, among images that have one.
  [[nodiscard]] bool loads(int64_t position) const {
    return !needs_label || images.catalog().label(position) >= 0;
  }
  /// All that it loads.
  [[nodiscard]] std::vector<uint32_t> positions() const;

  Images images;
  std::optional<Images> masks;
  LoaderOptions options;
  TransformList transforms;
  Schedule schedule;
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

struct MadeSample {
  SampleId id;
  Tensor image = {};
  /// (H, W), of u8 or u16.
  Tensor mask = {};
  /// Its errors name the image.
  std::exception_ptr failure = nullptr;
  /// The transforms count as resizing.
  StageTimes times = {};
  /// The feed's caller has made it, and has its picture.
  bool is_the_callers = false;

  [[nodiscard]] bool was_made() const { return is_the_callers || (!failure && image.dim() == 3); }
};

/// Use one per thread.
class SampleMaker {
 public:
  SampleMaker(LoaderSetup& setup, MemoryBudget& budget);

  /// Fills in the sample of that id. `place` gives the dense tensor to write to, for its shape.
  void make(MadeSample& sample, FunctionRef<Tensor(const Dims&)> place, Json* draws = nullptr);
  /// In new memory.
  void make(MadeSample& sample, Json* draws = nullptr);

 private:
  void read(const Catalog& catalog, int64_t position, PictureReader& reader, Planner planner,
            PictureUser use);
  [[nodiscard]] Tensor make_mask(const Catalog& masks, int64_t position, const Plan& plan);
  void check_turned_alike(const Catalog& masks, int64_t position) const;

  LoaderSetup& setup_;
  PictureReader reader_;
  PictureReader mask_reader_;
  Workspace workspace_;
};

/// What a batch holds for this position in this epoch, with the seed of `options`.
Sample make_sample(LoaderSetup& setup, const LoaderOptions& options, int64_t epoch,
                   int64_t position);

/// Throws where the default alpha, depth or colour would spoil these images.
void check_defaults(const Images& images, const LoaderOptions& options);

/// Throws for a batch size or a rank that cannot be.
void check_sharing(const LoaderOptions& options);

}  // namespace calotype
