#include "calotype/dataset/prep.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>

#include "calotype/core/stopwatch.h"
#include "calotype/core/text.h"
#include "calotype/core/thread_pool.h"
#include "calotype/dataset/array_writer.h"
#include "calotype/dataset/folder_writer.h"
#include "calotype/dataset/gpu_batches.h"
#include "calotype/dispatch/pick.h"
#include "calotype/io/jpeg.h"
#include "calotype/ops/resize.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// For the images being decoded at once. Sixty-four 12-megapixel photos fit.
constexpr size_t decoding_budget = size_t{1} << 30;

void check_arguments(std::span<const fs::path> sources, const fs::path& output,
                     const PrepOptions& options) {
  const auto require = [](bool condition, const std::string& message) {
    if (!condition) {
      throw Error(ErrorCode::invalid_argument, message);
    }
  };
  const int width = options.recipe.width;
  const int height = options.recipe.height;
  const bool jpeg = !is_array_path(output) && options.format == Format::jpeg;
  const int longest = jpeg ? max_jpeg_side : max_image_side;
  require(std::min(width, height) >= 1 && std::max(width, height) <= longest,
          fmt::format("the size must be 1 to {} pixels a side, not {}x{}", longest, width, height));
  require(int64_t{width} * height <= max_image_bytes,
          fmt::format("one image of {}x{} would be over 2 GiB", width, height));
  require(options.format == Format::png || options.format == Format::jpeg,
          "the format must be PNG or JPEG");
  require(options.quality >= 1 && options.quality <= 100, "the quality must be 1 to 100");
  require(options.max_pixels >= 1, "the pixel limit must be at least 1");
  require(!sources.empty(), "no source was given");
  require(std::ranges::none_of(sources, &fs::path::empty), "a source has no name");
  require(!output.empty(), "the output has no name");
  check_resize_schedule(options.schedule);
}

void stop_if_interrupted(const PrepOptions& options) {
  if (options.interrupt != nullptr && *options.interrupt) {
    throw Error(ErrorCode::interrupted, "interrupted; nothing was written");
  }
}

void pass_on(const std::vector<std::string>& warnings, const PrepOptions& options) {
  if (options.on_warning) {
    std::ranges::for_each(warnings, std::cref(options.on_warning));
  }
}

Listing find_images(std::span<const fs::path> sources, const fs::path& output,
                    const PrepOptions& options) {
  const std::optional<FileId> folder = is_array_path(output) ? std::nullopt : id_of(output);
  std::vector<std::string> names;
  for (const fs::path& source : sources) {
    if (folder && id_of(source) == folder) {
      throw would_overwrite_source(output);
    }
    names.push_back(printable(source.native()));
  }
  Listing listing = scan(sources, {folder, [&] { stop_if_interrupted(options); }});
  pass_on(listing.warnings, options);
  if (listing.entries.empty()) {
    throw Error(ErrorCode::not_found, fmt::format("no images in {} ({} other files ignored)",
                                                  fmt::join(names, ", "), listing.ignored));
  }
  return listing;
}

/// One pass over the listing, with the files spread over the threads.
class Run {
 public:
  Run(const Listing& listing, const PrepOptions& options, Writer& writer)
      : listing_(listing),
        options_(options),
        writer_(writer),
        workers_(std::min<size_t>(threads(), listing.entries.size())),
        outcomes_(listing.entries.size()),
        finished_(listing.entries.size()) {}

  PrepSummary finish() {
    const Device device = device_for(options_.schedule.kind);
    device.is_cpu() ? resize_on_cpu() : resize_on_gpu(device);
    stop_if_interrupted(options_);
    if (summary_.rows == 0) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("no image could be read ({} skipped), so nothing "
                              "was written",
                              summary_.skipped.size()));
    }
    const Stopwatch watch;
    pass_on(writer_.commit({options_.recipe, listing_, outcomes_}), options_);
    summary_.times.writing = watch.seconds();
    add_up_workers();
    summary_.ignored = listing_.ignored;
    summary_.classes = listing_.classes;
    return summary_;
  }

 private:
  struct Worker {
    std::optional<Loader> loader;
    ImageBuffer image;
    /// Of its latest resize.
    std::optional<Schedule> schedule;
    Pick pick;
    double writing_seconds = 0;
  };

  void resize_on_cpu() {
    const Recipe& recipe = options_.recipe;
    parallel_for(outcomes_.size(), static_cast<int>(workers_.size()), [&](size_t entry, int slot) {
      Worker& worker = workers_[slot];
      abandon_on_failure([&] {
        const MutableImageView image = worker.image.reshape(recipe.width, recipe.height, 1);
        decode(entry, worker, [&](const ImageView& picture, const LumaWeights& luma) {
          worker.schedule = resize(picture, image, {recipe.filter, luma, options_.schedule});
          worker.pick = last_pick();
        });
        store(entry, worker, image);
      });
    });
  }

  void resize_on_gpu(const Device& device) {
    const auto decode_entry = [&](size_t entry, int slot, PictureSink sink) {
      return decode(entry, workers_[slot], sink);
    };
    const auto store_entry = [&](size_t entry, int slot, const ImageView& image) {
      abandon_on_failure([&] { store(entry, workers_[slot], image); });
    };
    summary_.schedule = options_.schedule;
    summary_.reason = explain({.reason = Reason::asked});
    summary_.times.resizing =
        detail::resize_in_batches(outcomes_.size(), options_.recipe, device,
                                  static_cast<int>(workers_.size()), {decode_entry, store_entry});
  }

  /// Other threads may be waiting for the entry that failed.
  void abandon_on_failure(FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      writer_.abandon();
      throw;
    }
  }

  /// False if the entry is to be skipped.
  bool decode(size_t index, Worker& worker, PictureSink sink) {
    stop_if_interrupted(options_);
    if (!worker.loader) {
      worker.loader.emplace(options_.recipe, options_.max_pixels, budget_);
    }
    const Entry& entry = listing_.entries[index];
    outcomes_[index] = entry.problem.empty() ? worker.loader->load(listing_.path_of(entry), sink)
                                             : Outcome{entry.problem};
    return outcomes_[index].problem.empty();
  }

  void store(size_t index, Worker& worker, const ImageView& image) {
    const Stopwatch watch;
    if (outcomes_[index].problem.empty()) {
      worker.writing_seconds -= writer_.add(index, image);
    } else {
      writer_.skip(index);
    }
    worker.writing_seconds += watch.seconds();
    report(index);
  }

  /// Reports in the listing's order, so that messages and failures do not depend on the threads.
  void report(size_t index) {
    const std::scoped_lock lock(report_mutex_);
    finished_[index] = true;
    for (; reported_ < finished_.size() && finished_[reported_]; ++reported_) {
      const std::string& problem = outcomes_[reported_].problem;
      if (problem.empty()) {
        ++summary_.rows;
        continue;
      }
      const SkippedFile file{listing_.path_of(listing_.entries[reported_]), problem};
      if (options_.strict) {
        throw Error(ErrorCode::bad_data, problem).about(file.path.native());
      }
      summary_.skipped.push_back(file);
      if (options_.on_skip) {
        options_.on_skip(file);
      }
    }
    if (options_.on_progress) {
      options_.on_progress(reported_, finished_.size());
    }
  }

  void add_up_workers() {
    for (const Worker& worker : workers_) {
      if (worker.loader) {
        const StageTimes& times = worker.loader->times();
        summary_.times.reading += times.reading;
        summary_.times.decoding += times.decoding;
        summary_.times.resizing += times.resizing;
      }
      summary_.times.writing += worker.writing_seconds;
      if (worker.schedule) {
        summary_.schedule = *worker.schedule;
        summary_.reason = explain(worker.pick);
      }
    }
    const bool one_image_spread =
        workers_.size() == 1 && summary_.schedule.kind == ScheduleKind::parallel;
    summary_.threads = one_image_spread ? threads() : static_cast<int>(workers_.size());
  }

  const Listing& listing_;
  const PrepOptions& options_;
  Writer& writer_;
  MemoryBudget budget_{decoding_budget};
  std::vector<Worker> workers_;
  std::vector<Outcome> outcomes_;

  std::mutex report_mutex_;
  std::vector<bool> finished_;
  size_t reported_ = 0;
  PrepSummary summary_;
};

}  // namespace

bool is_array_path(const fs::path& output) {
  return output.native().ends_with(".npy");
}

PrepSummary prep(std::span<const fs::path> sources, const fs::path& output,
                 const PrepOptions& options) {
  const Stopwatch watch;
  check_arguments(sources, output, options);
  const Listing listing = find_images(sources, output, options);
  const std::unique_ptr<Writer> writer =
      is_array_path(output) ? make_array_writer(output, listing, options.recipe)
                            : make_folder_writer(output, listing, options.format, options.quality);
  PrepSummary summary = Run(listing, options, *writer).finish();
  summary.seconds = watch.seconds();
  return summary;
}

}  // namespace calotype
