#include "runtime/pipelines/apply.h"

#include <fmt/core.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "calotype/core/thread_pool.h"
#include "runtime/core/machine.h"
#include "runtime/core/option_error.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/dispatch/variants.h"
#include "runtime/images/survey.h"
#include "runtime/images/worker_team.h"
#include "runtime/io/failures.h"
#include "runtime/pipelines/applied_output.h"
#include "runtime/pipelines/given_inputs.h"
#include "runtime/pipelines/image_pipeline.h"

namespace calotype {
namespace {

/// A process takes a moment to start, so it should get this many images.
constexpr size_t images_per_process = 4;

class Run {
 public:
  Run(const Listing& listing, AppliedOutput& output, const ApplyOptions& options, Alpha alpha)
      : listing_(listing),
        alpha_(alpha),
        output_(output),
        options_(options),
        inputs_(options.generator),
        rows_(listing.entries.size()) {}

  ApplySummary finish() {
    start_pipelines();
    const Stopwatch watch;
    const Recipe recipe{.color = pipelines_[0].takes_gray() ? Color::gray : Color::rgb,
                        .alpha = alpha_};
    WorkerTeam team({.recipe = recipe}, pipelines_.size());
    parallel_for(rows_.size(), team.size(), [&](size_t entry, int slot) {
      try {
        process(entry, team[slot].reader(), pipelines_[slot]);
      } catch (...) {
        // Later entries wait for this one.
        const std::scoped_lock lock(mutex_);
        abandoned_ = true;
        turned_.notify_all();
        throw;
      }
    });
    if (summary_.rows == 0) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("every image was skipped ({} in all), so nothing was written",
                              summary_.skipped));
    }
    std::erase_if(rows_, [](const Json& row) { return row.is_null(); });
    summary_.generator = pipelines_[0].name();
    Json list = {{"version", applied_list_version},
                 {"generator", summary_.generator},
                 {"params", names_to_json(options_.generator.params)},
                 {"sources", names_to_json(listing_.source_paths())},
                 {"classes", names_to_json(listing_.classes)},
                 {"rows", rows_},
                 {"skipped", skipped_}};
    if (alpha_ != Alpha::drop) {
      list["alpha"] = alpha_names[static_cast<size_t>(alpha_)];
    }
    output_.commit(std::move(list));
    summary_.seconds = watch.seconds();
    return summary_;
  }

 private:
  /// Each thread has a process. With few images, the pipelines get the threads instead.
  void start_pipelines() {
    const auto count =
        static_cast<int>(std::clamp<size_t>(rows_.size() / images_per_process, 1, threads()));
    Json request = inputs_.request();
    request.update({{"size", options_.size},
                    {"isa", name(widest_isa())},
                    {"threads", threads() / count},
                    {"memory", usable_memory() / 2 / count}});
    for (int k = 0; k < count; ++k) {
      pipelines_.emplace_back(options_.generator);
    }
    // The first builds, and the others find the build.
    pipelines_[0].open(request);
    parallel_for(count - 1, count,
                 [&](size_t k, int /*slot*/) { pipelines_[k + 1].open(request); });
  }

  /// Returns why the entry is skipped, or nothing.
  std::string compute(const Entry& entry, PictureReader& reader, ImagePipeline& pipeline,
                      Tensor& result) const {
    bool is_decoded = false;
    try {
      std::unique_ptr<ByteSource> file;
      retry_while_scarce([&] { file = listing_.open(entry); });
      reader.read_whole(*file, [&](const ImageView& pixels) {
        is_decoded = true;
        pipeline.feed(pixels);
      });
      result = pipeline.run();
    } catch (const Error& error) {
      const auto* declined = dynamic_cast<const ServiceError*>(&error);
      if (declined != nullptr && declined->is_refusal()) {
        return fmt::format("{} refuses it: {}", pipeline.name(), printable(error.what()));
      }
      if (is_decoded || !is_fault_of_image(error)) {
        rethrow_about(error, listing_.path_of(entry).native());
      }
      return error.what();
    }
    return {};
  }

  void process(size_t number, PictureReader& reader, ImagePipeline& pipeline) {
    const Entry& entry = listing_.entries[number];
    Tensor result;
    const std::string problem =
        entry.problem.empty() ? compute(entry, reader, pipeline, result) : entry.problem.string();
    // A row's number depends on how many entries before it are skipped.
    std::unique_lock lock(mutex_);
    turned_.wait(lock, [&] { return abandoned_ || summary_.rows + summary_.skipped == number; });
    if (abandoned_) {
      return;
    }
    Json row = {{"source", entry.source}, {"path", name_to_json(entry.path)}};
    const size_t place = summary_.rows;
    if (problem.empty()) {
      ++summary_.rows;
    } else {
      ++summary_.skipped;
      row["reason"] = problem;
      skipped_.push_back(row);
      options_.on_skip({listing_.path_of(entry), problem});
    }
    options_.on_progress(number + 1, rows_.size());
    lock.unlock();
    turned_.notify_all();
    if (problem.empty()) {
      row["label"] = entry.label ? Json(*entry.label) : Json();
      output_.write(place, entry, result, row);
      rows_[number] = std::move(row);
    }
  }

  const Listing& listing_;
  Alpha alpha_;
  AppliedOutput& output_;
  const ApplyOptions& options_;
  GivenInputs inputs_;
  std::deque<ImagePipeline> pipelines_;
  /// For each entry; null if it is skipped.
  std::vector<Json> rows_;

  std::mutex mutex_;
  std::condition_variable turned_;
  bool abandoned_ = false;
  Json skipped_ = Json::array();
  ApplySummary summary_;
};

}  // namespace

ApplySummary apply(std::span<const std::filesystem::path> sources,
                   const std::filesystem::path& output, const ApplyOptions& options) {
  for (const std::filesystem::path& input : options.generator.paths_read()) {
    if (id_of(input) && id_of(input) == id_of(output)) {
      throw Error(ErrorCode::conflict, "is an input, and would be overwritten")
          .about(output.native());
    }
  }
  const PrepOptions& reading = options.reading;
  if (reading.recipe.depth != 8) {
    throw OptionError("apply reads 8 bits of each sample, so <depth> can only be 8");
  }
  const Json earlier = earlier_applied_list(output, reading.overwrite);
  const bool goes_on = !earlier.is_null() && !reading.overwrite;
  KnownClasses known;
  for (const Json& name : goes_on ? earlier.value("classes", Json()) : Json()) {
    known.earlier.push_back(name_from_json(name));
  }
  const Listing listing =
      scan(sources, {.sources = reading.sources,
                     .excluded = is_array_path(output) ? std::nullopt : id_of(output),
                     .known = known,
                     .needs_labels = is_array_path(output)});
  if (listing.entries.empty()) {
    throw Error(ErrorCode::not_found, fmt::format("no images in {} ({} other files ignored)",
                                                  printable(sources[0].native()), listing.ignored));
  }
  for (const std::string& warning : listing.warnings) {
    options.on_warning(warning);
  }
  survey(listing,
         {.depth = !reading.chosen.depth && !goes_on, .white = !reading.chosen.alpha && !goes_on});
  const std::unique_ptr<AppliedOutput> written =
      open_applied_output(output, listing, earlier, reading.overwrite);
  Alpha alpha = reading.recipe.alpha;
  if (goes_on && !reading.chosen.alpha) {
    const Json stored = earlier.value("alpha", Json());
    alpha = stored == "white" ? Alpha::white : Alpha::drop;
    alpha = stored == "black" ? Alpha::black : alpha;
  }
  ApplySummary summary = Run(listing, *written, options, alpha).finish();
  if (const std::string warning = written->warning(); !warning.empty()) {
    options.on_warning(warning);
  }
  return summary;
}

}  // namespace calotype
