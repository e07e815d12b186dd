#pragma once

#include <cstdint>

#include "calotype/core/function_ref.h"
#include "calotype/dataset/prep.h"
#include "runtime/codecs/decoder.h"
#include "runtime/core/memory_budget.h"
#include "runtime/ops/resize/run.h"

// From encoded bytes to an upright picture, within the limits on size and memory.
namespace calotype {

/// For the images being decoded at once. Sixty-four gray 12-megapixel photos fit.
inline constexpr size_t decoding_budget = size_t{1} << 30;

/// The options that one image's way from bytes to a row depends on.
struct ImageSettings {
  Recipe recipe = {};
  Schedule schedule = {};
  int64_t max_pixels = PrepOptions().max_pixels;
  Decoding decoder = Decoding::fast;
};

inline ImageSettings image_settings_of(const PrepOptions& options) {
  return {options.recipe, options.schedule, options.max_pixels, options.decoder};
}

/// What decoding found out about an image.
struct ImageFacts {
  ImageHeader header;
  /// EXIF's 1 to 8, as it was applied: 1 if the recipe ignores EXIF.
  int orientation = 1;
  /// Of the upright picture, before any reduction.
  Size size = {};
  /// The decoder made the sides this many times shorter.
  int reduction = 1;
};

/// Lets the decoder do less than the whole picture. Both get the upright picture's size.
struct Demand {
  /// 1, 2, 4 or 8: how far the decoder may shrink the picture.
  FunctionRef<int(Size)> most_reduction;
  /// The columns and rows that will be read; empty lists mean all. Other pixels are unspecified.
  FunctionRef<detail::SourceInUse(Size)> in_use;
  /// For a file that is known to be whole: see NeededPixels.
  bool may_stop_early = false;
};

/// Decodes one image after another, reusing its buffers. Use one per thread.
class PictureReader {
 public:
  PictureReader(const ImageSettings& settings, MemoryBudget& budget)
      : settings_(settings), budget_(budget) {}

  /// Calls `use` with the upright gray or RGB pixels, which last only for that call. Errors give
  /// the cause, and leave the source's name to the caller. A 16-bit sample counts as two channels.
  void read(ByteSource& source, const Demand& demand, FunctionRef<void(const ImageView&)> use);
  /// Every pixel, at the picture's own size.
  void read_whole(ByteSource& source, FunctionRef<void(const ImageView&)> use);

  /// Of the latest image. They are complete by the time that `use` is called.
  [[nodiscard]] const ImageFacts& facts() const { return facts_; }
  /// Over all images so far. The time in `use` counts as resizing.
  [[nodiscard]] const StageTimes& times() const { return times_; }
  [[nodiscard]] const DecoderCounts& decoders() const { return decoders_; }

 private:
  std::unique_ptr<Decoder> open(const ByteSource& source);
  void decode(std::unique_ptr<Decoder> decoder, const Demand& demand,
              FunctionRef<void(const ImageView&)> use);
  void note(const ImageHeader& header);

  ImageSettings settings_;
  MemoryBudget& budget_;
  ByteReader reader_{ByteReader::image_chunk};
  ImageBuffer decoded_;
  /// The fast path's workspace, and then the upright picture.
  ImageBuffer spare_;
  ImageFacts facts_;
  StageTimes times_;
  DecoderCounts decoders_;
};

}  // namespace calotype
