#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "calotype/core/image.h"
#include "calotype/core/memory_budget.h"
#include "calotype/dataset/recipe.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/io/input_file.h"

namespace calotype {

/// Seconds, summed over threads.
struct StageTimes {
  double reading = 0;
  double decoding = 0;
  double resizing = 0;
  double writing = 0;
};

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

/// Turns one file after another into the recipe's pixels, reusing its buffers. One per thread.
class Loader {
 public:
  Loader(const Recipe& recipe, const Schedule& schedule, int64_t max_pixels, MemoryBudget& budget)
      : recipe_(recipe), schedule_(schedule), max_pixels_(max_pixels), budget_(budget) {}

  /// A fault of the file is an outcome, not an exception.
  Outcome load(const std::filesystem::path& path, const MutableImageView& output);

  [[nodiscard]] const StageTimes& times() const { return times_; }
  /// The schedule of the latest resize.
  [[nodiscard]] const std::optional<Schedule>& schedule_used() const { return schedule_used_; }

 private:
  void decode_and_resize(const MutableImageView& output, Outcome& outcome);

  Recipe recipe_;
  Schedule schedule_;
  int64_t max_pixels_;
  MemoryBudget& budget_;
  InputFile file_{InputFile::image_chunk};
  ImageBuffer decoded_;
  ImageBuffer upright_;
  StageTimes times_;
  std::optional<Schedule> schedule_used_;
};

}  // namespace calotype
