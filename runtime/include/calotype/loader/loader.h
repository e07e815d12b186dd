#pragma once

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calotype/dataset/recipe.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/loader/images.h"
#include "calotype/loader/transforms.h"
#include "calotype/tensor/tensor.h"

// Batches for training, which threads decode and transform ahead of their use:
//
//   Loader loader(Images("photos"), {RandomResizedCrop{{224, 224}}, ToTensor{}}, {.shuffle =
//   true}); for (const Batch& batch : loader.pass()) { ... }
namespace calotype {

struct LoaderOptions {
  int64_t batch_size = 64;
  bool shuffle = false;
  /// Decides the order and every random draw.
  uint64_t seed = 0;
  /// Leaves out a last batch that is short. Other images stand in for skipped ones.
  bool drop_last = false;
  /// Each rank gets every world_size-th sample, in as many batches as the other ranks.
  int rank = 0;
  int world_size = 1;
  /// Whether the positions given to pass() are already this rank's share.
  bool positions_are_dealt = false;
  /// gray or rgb.
  Color color = Color::rgb;
  bool apply_exif = true;
  /// Throws for an image that cannot be read. Otherwise it is named once, by warn(), and left out,
  /// until the skips pass both 10 files and 5% of the source, or take a whole class.
  bool strict = false;
  /// Where the batches go. The copy to a GPU is on the caller's stream.
  Device device = {};
  /// `simd` with an instruction set pins it. Every one gives the same bytes.
  Schedule schedule = {};
  /// Each image is paired with the mask of its name, and the mask gets the image's crop, flips and
  /// warps, with nearest sampling and its `mask_fill`. If either cannot be read, both are skipped.
  std::optional<Images> masks = std::nullopt;
  /// Whether to repeat the first samples until the ranks have equally many. By default, only an
  /// unshuffled pass over the whole source goes without.
  std::optional<bool> pad = std::nullopt;
  /// False for predictions: nothing is repeated, and some ranks may get a batch fewer.
  bool evens_out = true;
  /// Skips images however many are bad, as Python's on_error="skip" does.
  bool skips_any_number = false;
  /// Another number gives other draws in the same order. Ranks that may be dealt the same image
  /// should each have their own.
  uint32_t draws_branch = 0;
  /// By default alpha is dropped, but a source whose pictures are wholly in their alpha is refused.
  std::optional<Alpha> alpha = std::nullopt;
  /// 16 keeps the samples of 16-bit files. By default it is a prepared dataset's own, or else 8,
  /// unless that leaves the pictures nearly black.
  std::optional<int> depth = std::nullopt;
  /// Takes rgb even from a dataset that prep() made gray unasked.
  bool color_is_chosen = false;
  /// Keeps so many bytes of decoded pictures for later epochs. The batches do not depend on it.
  /// Without a value, it is this rank's share of a quarter of the available memory.
  std::optional<int64_t> cache_bytes = 0;
};

struct Batch {
  /// (N, C, H, W) after ToTensor or ToImage. Otherwise bytes, as (N, H, W, C).
  Tensor images;
  /// i64.
  Tensor labels;
  /// Of each sample in the source. i64, on the host.
  Tensor positions;
  /// For the caller's own random choices: a number for each sample, which like its draws depends
  /// only on the seed, the epoch and its position.
  std::vector<uint64_t> seeds = {};
  /// (N, H, W) i64, if the loader has masks.
  Tensor masks = {};
};

/// One image after its transforms.
struct Sample {
  Tensor image;
  uint64_t seed = 0;
  /// A JSON list, with what each transform drew.
  std::string draws = {};
  /// (H, W) i64, if the loader has masks.
  Tensor mask = {};
};

struct LoaderPosition {
  int64_t epoch = 0;
  /// How many of the epoch's batches have been handed out.
  int64_t batches = 0;
};

/// Since the loader was made.
struct LoaderStats {
  int64_t batches = 0;
  int64_t samples = 0;
  int64_t skipped = 0;
  int threads = 0;
  /// Seconds from the start to the end of each pass, and how many of them the caller waited.
  double elapsed = 0;
  double waited = 0;
  /// Seconds, summed over the threads.
  double reading = 0;
  double decoding = 0;
  double transforming = 0;
  /// The images that the cache holds, and its size.
  int64_t cached = 0;
  int64_t cache_bytes = 0;
};

/// Use a loader and its passes from one thread at a time. A batch is never overwritten.
class CALOTYPE_API Loader {
 public:
  struct State;

  /// One epoch's batches. Destroying a pass that is not finished ends its threads.
  class Pass {
   public:
    struct Progress;

    class Iterator {
     public:
      explicit Iterator(Pass& pass) : pass_(&pass), batch_(pass.next()) {}
      const Batch& operator*() const { return *batch_; }  // NOLINT(*-unchecked-optional-access)
      void operator++() { batch_ = pass_->next(); }
      bool operator==(std::default_sentinel_t /*end*/) const { return !batch_; }

     private:
      Pass* pass_;
      std::optional<Batch> batch_;
    };

    explicit Pass(std::shared_ptr<Progress> progress) : progress_(std::move(progress)) {}

    /// Nothing at the end. A batch is short by its skipped images. If all are skipped, a lone rank
    /// gets no batch, and one of several ranks gets another image, so that the ranks stay in step.
    std::optional<Batch> next();
    /// Waits for at most that long, and says whether the next batch is ready.
    bool wait(double seconds);

    Iterator begin() { return Iterator(*this); }
    static std::default_sentinel_t end() { return {}; }

   private:
    std::shared_ptr<Progress> progress_;
  };

  /// Throws ErrorCode::invalid_argument for a bad option, or transforms in an impossible order.
  Loader(const Images& images, const transforms::Compose& transforms,
         const LoaderOptions& options = {});

  /// This rank's batches in an epoch, or in a pass over so many positions.
  [[nodiscard]] int64_t size(std::optional<int64_t> positions = std::nullopt) const;

  /// Starts the next epoch, whether or not the last pass was finished. Images without a class are
  /// left out, unless there are masks or no classes.
  Pass pass();
  /// The same for these positions, in this order. A repeated position gets new draws each time.
  Pass pass(std::span<const int64_t> positions);

  /// After seek() into this same epoch, it changes nothing.
  void set_epoch(int64_t epoch);
  [[nodiscard]] LoaderPosition position() const;
  /// The epoch that the next pass() will give.
  [[nodiscard]] int64_t coming_epoch() const;
  /// The next pass gives the batches that follow, and decodes none of the earlier ones.
  void seek(const LoaderPosition& position);

  /// What a batch holds for this position in this epoch.
  [[nodiscard]] Sample sample(int64_t position, int64_t epoch) const;
  [[nodiscard]] LoaderStats stats() const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace calotype
