#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "calotype/core/api.h"
#include "calotype/dataset/recipe.h"
#include "calotype/dataset/stage_times.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/io/format.h"

namespace calotype {

struct SkippedFile {
  std::filesystem::path path;
  std::string reason;
};

struct PrepOptions {
  Recipe recipe = {};
  Schedule schedule = {};
  /// A larger image is skipped before it is decoded.
  int64_t max_pixels = 250'000'000;
  /// Fail at the first unreadable image instead of skipping it.
  bool strict = false;
  /// For a folder of images: PNG or JPEG, and the JPEG's quality.
  Format format = Format::png;
  int quality = 95;

  /// The callbacks come from any thread, one at a time, in the order of the files.
  std::function<void(size_t done, size_t total)> on_progress = {};
  std::function<void(const SkippedFile&)> on_skip = {};
  /// For what is no error but may be a surprise, such as a link to nothing.
  std::function<void(const std::string&)> on_warning = {};
  /// Setting it stops the run with ErrorCode::interrupted. A signal handler may do so.
  const std::atomic<bool>* interrupt = nullptr;
};

struct PrepSummary {
  size_t rows = 0;
  size_t ignored = 0;
  std::vector<SkippedFile> skipped;
  std::vector<std::string> classes;
  Schedule schedule;
  int threads = 0;
  double seconds = 0;
  StageTimes times;
  /// Why that schedule ran.
  std::string reason;
};

/// Whether prep() takes `output` for an array, and not for a folder.
CALOTYPE_API bool is_array_path(const std::filesystem::path& output);

/// Decodes and resizes every image in `sources`, which are folders or files, on threads() threads.
/// If it throws, an earlier output is untouched.
CALOTYPE_API PrepSummary prep(std::span<const std::filesystem::path> sources,
                              const std::filesystem::path& output, const PrepOptions& options = {});

}  // namespace calotype
