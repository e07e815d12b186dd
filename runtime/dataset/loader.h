#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "calotype/core/function_ref.h"
#include "calotype/core/image.h"
#include "calotype/core/memory_budget.h"
#include "calotype/dataset/recipe.h"
#include "calotype/dataset/stage_times.h"
#include "calotype/io/input_file.h"

namespace calotype {

/// What became of one source file.
struct Outcome {
  /// Why it was skipped; empty if it was loaded.
  std::string problem = {};
  /// The upright picture's size before the resize.
  int width = 0;
  int height = 0;
  /// Missing if the file could not be read.
  std::optional<Fingerprint> fingerprint = std::nullopt;
};

/// Takes an upright picture, which lasts only for the call, and how it becomes gray.
using PictureSink = FunctionRef<void(const ImageView& picture, const LumaWeights& luma)>;

/// Decodes one file after another, reusing its buffers. One per thread.
class Loader {
 public:
  Loader(const Recipe& recipe, int64_t max_pixels, MemoryBudget& budget)
      : recipe_(recipe), max_pixels_(max_pixels), budget_(budget) {}

  /// A fault of the file is an outcome, not an exception. The time in `resize` counts as resizing.
  Outcome load(const std::filesystem::path& path, PictureSink resize);

  [[nodiscard]] const StageTimes& times() const { return times_; }

 private:
  void decode_and_resize(PictureSink resize, Outcome& outcome);

  Recipe recipe_;
  int64_t max_pixels_;
  MemoryBudget& budget_;
  InputFile file_{InputFile::image_chunk};
  ImageBuffer decoded_;
  ImageBuffer upright_;
  StageTimes times_;
};

}  // namespace calotype
