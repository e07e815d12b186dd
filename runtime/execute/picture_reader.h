#pragma once

#include <cstdint>

#include "calotype/dataset/prep.h"
#include "runtime/base/function_ref.h"
#include "runtime/base/memory_budget.h"
#include "runtime/codecs/decoder.h"
#include "runtime/execute/remarks.h"
#include "runtime/execute/workspace.h"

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
};

/// Gives the plan for an upright picture of this size.
using Planner = FunctionRef<Plan(Size)>;

/// The pixels are upright, and last only for the call. Those that the plan does not read are
/// unspecified.
using PictureUser = FunctionRef<void(const Plan&, const Pixels&)>;

/// Decodes one image after another, reusing its buffers. Use one per thread.
class PictureReader {
 public:
  PictureReader(const ImageSettings& settings, MemoryBudget& budget)
      : settings_(settings), budget_(budget) {}

  /// Decodes what the plan needs. Errors give the cause, and leave the source's name to the caller.
  /// For a file that has been read without an error, `is_known_whole` spares decoding further.
  void read(ByteSource& source, Planner planner, PictureUser use, bool is_known_whole = false);

  /// Every pixel, at the picture's own size.
  void read_whole(ByteSource& source, FunctionRef<void(const Pixels&)> use);

  /// Of the latest image. They are complete by the time that `use` is called.
  [[nodiscard]] const ImageFacts& facts() const { return facts_; }
  [[nodiscard]] Remarks remarks() const { return remarks_on(facts_.header, settings_.recipe); }
  /// Over all images so far. The time in `use` counts as resizing.
  [[nodiscard]] const StageTimes& times() const { return times_; }
  [[nodiscard]] const DecoderCounts& decoders() const { return decoders_; }

 private:
  void decode(std::unique_ptr<Decoder> decoder, Planner planner, PictureUser use,
              bool is_known_whole);
  [[nodiscard]] Pixels typed(const ImageView& bytes) const;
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
