#pragma once

#include <cstdint>
#include <filesystem>

#include "calotype/core/function_ref.h"
#include "calotype/core/image.h"
#include "calotype/dataset/prep.h"
#include "runtime/codecs/decoder.h"
#include "runtime/core/memory_budget.h"
#include "runtime/dataset/store/record.h"
#include "runtime/images/framing.h"

namespace calotype {

/// For the images being decoded at once. Sixty-four gray 12-megapixel photos fit.
inline constexpr size_t decoding_budget = size_t{1} << 30;

/// A decoded picture, and how it becomes a row.
struct Picture {
  /// Upright, and gray or RGB.
  ImageView pixels;
  LumaWeights luma;
  Framing framing;
};

/// The pixels last only for the call.
using PictureSink = FunctionRef<void(const Picture&)>;

/// Copies the format, and what is unusual about the file.
void describe(Outcome& outcome, const ImageHeader& header);

/// Decodes one file after another, reusing its buffers. One per thread.
class PictureReader {
 public:
  /// With `for_resize`, the pixels that the recipe's filter does not read are unspecified.
  enum class Extent { for_resize, whole };

  PictureReader(const PrepOptions& options, MemoryBudget& budget,
                Extent extent = Extent::for_resize)
      : recipe_(options.recipe),
        max_pixels_(options.max_pixels),
        decoding_(options.decoder),
        extent_(extent),
        budget_(budget) {}

  /// A fault of the file is an outcome, not an exception. The time in `resize` counts as resizing.
  Outcome load(const std::filesystem::path& path, PictureSink resize);

  /// Throws an error that names the file.
  void load_or_throw(const std::filesystem::path& path, PictureSink resize);

  [[nodiscard]] const StageTimes& times() const { return times_; }

 private:
  void decode_and_resize(PictureSink resize, Outcome& outcome);

  Recipe recipe_;
  int64_t max_pixels_;
  Decoding decoding_;
  Extent extent_;
  MemoryBudget& budget_;
  InputFile file_{InputFile::image_chunk};
  ImageBuffer decoded_;
  /// The fast path's workspace, and then the upright picture.
  ImageBuffer spare_;
  StageTimes times_;
};

}  // namespace calotype
