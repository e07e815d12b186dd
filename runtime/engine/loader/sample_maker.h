#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/engine/buffer_pool.h"
#include "runtime/engine/loader/dealer.h"
#include "runtime/engine/loader/picture_cache.h"
#include "runtime/engine/loader/skips.h"
#include "runtime/engine/read_ahead.h"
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
  [[nodiscard]] LoaderStats stats_now() const;

  /// A file's number is an image's position. The masks come after all the images.
  [[nodiscard]] std::pair<const Catalog&, int64_t> file(int64_t number) const;
  /// Null if the cache has the picture of its present version.
  [[nodiscard]] std::unique_ptr<ByteSource> open_unless_cached(int64_t number);

  Images images;
  std::optional<Images> masks;
  LoaderOptions options;
  TransformList transforms;
  Schedule schedule;
  bool needs_label = false;
  Skips skips;
  LoaderStats stats;
  PictureCache cache;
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
  SampleMaker(LoaderSetup& setup, MemoryBudget& budget, ReadAhead& ahead);

  /// Fills in the sample of that id. `place` gives the dense tensor to write to, for its shape.
  void make(MadeSample& sample, FunctionRef<Tensor(const Dims&)> place, Json* draws = nullptr);
  /// In new memory.
  void make(MadeSample& sample, Json* draws = nullptr);

 private:
  /// What make() does with a file.
  struct Reading {
    int64_t number;
    PictureReader& reader;
    /// For a picture that is not kept.
    Planner planner;
    PictureUser use;
    /// For one that is: what makes it, and its user.
    Planner fixed_planner;
    FunctionRef<void(const KeptPicture&)> use_kept;
  };

  /// Its errors name the file.
  void read(const Reading& reading);
  Remarks decode(ByteSource& source, const Reading& reading);
  void use_kept(const KeptPicture& picture, const Reading& reading);
  /// In the cache, or else in `spare_`.
  KeptPicture* keep(Plan plan, const Pixels& pixels, const KeptPicture& about);
  [[nodiscard]] Tensor make_mask(int64_t position, const Plan& plan, const KeptPicture& image);
  void check_turned_alike(int64_t position, const Origin& image, const Origin& mask) const;

  LoaderSetup& setup_;
  ReadAhead& ahead_;
  PictureReader reader_;
  PictureReader mask_reader_;
  Workspace workspace_;
  /// For a picture that another thread has left no room for.
  KeptPicture spare_;
  Tensor spare_pixels_;
  double seconds_on_kept_ = 0;
};

/// Says that a maker with this `ahead` will be asked for the position.
void foresee_sample(const std::shared_ptr<LoaderSetup>& setup, int64_t position, ReadAhead& ahead);

/// What a batch holds for this position in this epoch, with the seed of `options`.
Sample make_sample(LoaderSetup& setup, const LoaderOptions& options, int64_t epoch,
                   int64_t position);

/// Throws where the default alpha, depth or colour would spoil these images.
void check_defaults(const Images& images, const LoaderOptions& options);

/// Throws for a batch size or a rank that cannot be.
void check_sharing(const LoaderOptions& options);

}  // namespace calotype
