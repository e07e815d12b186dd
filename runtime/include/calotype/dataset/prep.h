#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "calotype/core/api.h"
#include "calotype/core/image.h"
#include "calotype/dataset/recipe.h"
#include "calotype/dispatch/schedule.h"
#include "calotype/sources/options.h"

// From image files to a dataset on disk.
namespace calotype {

struct SkippedFile {
  std::filesystem::path path;
  std::string reason;
};

/// Part `part`, from 0, of `parts`. The parts in order make the whole.
struct Shard {
  int part = 0;
  int parts = 1;
};

/// `fast` takes Calotype's own path through ordinary JPEGs and PNGs, and `library` leaves them all
/// to libjpeg-turbo and libpng. The pixels are the same.
enum class Decoding { fast, library };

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
  /// For what is no error but may be a surprise, such as a link to nothing. If it is unset,
  /// warnings go to the handler of core/warnings.h.
  std::function<void(const std::string&)> on_warning = {};
  /// Setting it stops the run with ErrorCode::interrupted. A signal handler may do so.
  const std::atomic<bool>* interrupt = nullptr;

  /// A text file of paths, whose rows follow those of the sources.
  std::filesystem::path list = {};
  /// Classes that keep these numbers. Others follow them, with a warning.
  std::vector<std::string> classes = {};
  Shard shard = {};
  /// Stop once the output's size is known and checked.
  bool dry_run = false;
  /// For why earlier work is not used, where that is no surprise.
  std::function<void(const std::string&)> on_note = {};
  /// For the output's size, before the first image is decoded.
  std::function<void(const std::string&)> on_start = {};

  Decoding decoder = Decoding::fast;
  SourceOptions sources = {};
  Chosen chosen = {};
  /// Replaces whatever has the output's name, except a source, and numbers the classes afresh.
  bool overwrite = false;
};

/// Of the rows, how many come from files that other loaders tend to get wrong.
struct Oddities {
  size_t rotated = 0;
  size_t sixteen_bit = 0;
  size_t cmyk = 0;
  /// With another format's extension.
  size_t misnamed = 0;
};

/// How many images each of the fast paths decoded, and how many the formats' libraries did.
struct DecoderCounts {
  size_t baseline_jpeg = 0;
  size_t progressive_jpeg = 0;
  size_t png = 0;
  size_t library = 0;
};

/// Seconds, summed over threads.
struct StageTimes {
  double reading = 0;
  double decoding = 0;
  double resizing = 0;
  double writing = 0;
};

struct PrepSummary {
  /// In a dry run, all the images found, unless the output is up to date.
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
  /// Together they are the rows.
  size_t decoded = 0;
  size_t reused = 0;
  bool up_to_date = false;
  /// Of the array; for a folder, of the pixels before compression.
  uint64_t bytes = 0;
  Oddities oddities = {};
  DecoderCounts decoders = {};
};

/// Options with the recipe and the classes of a prepared array, its index, or a prepared folder;
/// or with the recipe of timm's config.json or Hugging Face's preprocessor_config.json.
CALOTYPE_API PrepOptions
options_like(const std::filesystem::path& dataset,
             const std::function<void(const std::string&)>& on_warning = {});

/// Whether prep() takes `output` for an array, and not for a folder.
CALOTYPE_API bool is_array_path(const std::filesystem::path& output);

/// Decodes and resizes every image in `sources`, which are folders, images or archives, on
/// threads() threads. What an earlier run made for `output` is reused. If it throws, an earlier
/// output is untouched.
CALOTYPE_API PrepSummary prep(std::span<const std::filesystem::path> sources,
                              const std::filesystem::path& output, const PrepOptions& options = {});

/// The same for one source: prep("photos", "photos.npy").
template <std::convertible_to<std::filesystem::path> Path>
PrepSummary prep(const Path& source, const std::filesystem::path& output,
                 const PrepOptions& options = {}) {
  const std::filesystem::path only = source;
  return prep(std::span(&only, 1), output, options);
}

}  // namespace calotype
