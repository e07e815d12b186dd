#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "calotype/dataset/prep.h"
#include "runtime/execute/own_generator/generator_file.h"

// Runs a user's generator on every image of some folders.
namespace calotype {

struct ApplyOptions {
  GeneratorFile generator = {};
  /// The first extents of the output. Empty means each image's width and height.
  std::vector<int64_t> size = {};
  /// Whether each picture is first brought to that size, as the recipe says.
  bool fits = false;
  /// The JSON of a comparison, whose winner is to run.
  std::filesystem::path winner = {};
  /// Of these it heeds the sources, `overwrite`, the format and the quality, and the recipe's ways
  /// to decode, fit and lay out.
  PrepOptions reading = {};
  /// The callbacks must be set. They come from any thread, one at a time, in the order of the
  /// files.
  std::function<void(size_t done, size_t total)> on_progress = {};
  std::function<void(const SkippedFile&)> on_skip = {};
  std::function<void(const std::string&)> on_warning = {};
};

struct ApplySummary {
  std::string generator;
  size_t rows = 0;
  size_t skipped = 0;
  /// Without the build.
  double seconds = 0;
};

/// `output` is a .npy file, or else a folder for PNG files. If this throws, it is untouched.
ApplySummary apply(std::span<const std::filesystem::path> sources,
                   const std::filesystem::path& output, const ApplyOptions& options);

}  // namespace calotype
