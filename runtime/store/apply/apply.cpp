#include "runtime/store/apply/apply.h"

#include <fmt/core.h>

#include <deque>

#include "calotype/core/thread_pool.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/machine.h"
#include "runtime/base/option_error.h"
#include "runtime/base/parallel.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/compute/dispatch/variants.h"
#include "runtime/engine/engine.h"
#include "runtime/engine/survey.h"
#include "runtime/execute/own_generator/given_inputs.h"
#include "runtime/execute/own_generator/image_pipeline.h"
#include "runtime/execute/picture_reader.h"
#include "runtime/store/apply/applied_output.h"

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
        given_(inputs_.inputs_of(options.generator.inputs)),
        rows_(listing.entries.size()) {}

  ApplySummary finish() {
    start_pipelines();
    const Stopwatch watch;
    const Recipe recipe{.color = pipelines_[0].takes_gray() ? Color::gray : Color::rgb,
                        .alpha = alpha_};
    MemoryBudget budget(decoding_budget);
    std::deque<PictureReader> readers;
    while (readers.size() < pipelines_.size()) {
      readers.emplace_back(ImageSettings{recipe}, budget);
    }
    Engine engine(static_cast<int>(pipelines_.size()), {64 << 20, held_.size()});
    engine.add(rows_.size(), [&](size_t entry, int slot) {
      return compute(entry, readers[slot], pipelines_[slot]);
    });
    engine.run({[this](size_t entry, size_t /*end*/) { order(entry); },
                [this](size_t entry, int /*slot*/) { write(entry); }});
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
    Json request = GivenInputs::request_for(options_.generator);
    request["inputs"] = given_;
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

  /// An entry on its way to the output.
  struct Held {
    Tensor result;
    /// Why it is skipped.
    std::string problem;
    size_t number = 0;
  };

  /// Returns the result's bytes.
  int64_t compute(size_t entry, PictureReader& reader, ImagePipeline& pipeline) {
    Held& held = held_[entry % held_.size()] = {};
    const Entry& file = listing_.entries[entry];
    bool is_decoded = false;
    try {
      reader.read_whole(*listing_.open(file), [&](const Pixels& pixels) {
        is_decoded = true;
        pipeline.feed(pixels);
      });
      held.result = pipeline.run().clone();
    } catch (const Error& error) {
      const auto* declined = dynamic_cast<const ServiceError*>(&error);
      if (declined != nullptr && declined->is_refusal()) {
        held.problem = fmt::format("{} refuses it: {}", pipeline.name(), printable(error.what()));
      } else if (is_decoded || !is_fault_of_image(error)) {
        rethrow_about(error, listing_.path_of(file).native());
      } else {
        held.problem = error.what();
      }
    }
    return held.result.nbytes();
  }

  static Json row_of(const Entry& file, const char* member, const Json& value) {
    return {{"source", file.source}, {"path", name_to_json(file.path)}, {member, value}};
  }

  void order(size_t entry) {
    Held& held = held_[entry % held_.size()];
    held.number = summary_.rows;
    ++(held.problem.empty() ? summary_.rows : summary_.skipped);
    if (!held.problem.empty()) {
      const Entry& file = listing_.entries[entry];
      skipped_.push_back(row_of(file, "reason", held.problem));
      options_.on_skip({listing_.path_of(file), held.problem});
    }
    options_.on_progress(entry + 1, rows_.size());
  }

  void write(size_t entry) {
    if (const Held held = std::move(held_[entry % held_.size()]); held.problem.empty()) {
      const Entry& file = listing_.entries[entry];
      rows_[entry] = row_of(file, "label", file.label ? Json(*file.label) : Json());
      output_.write(entry, held.number, held.result, rows_[entry]);
    }
  }

  const Listing& listing_;
  Alpha alpha_;
  AppliedOutput& output_;
  const ApplyOptions& options_;
  GivenInputs inputs_;
  Json given_;
  std::deque<ImagePipeline> pipelines_;
  /// For each entry; null if it is skipped.
  std::vector<Json> rows_;

  std::vector<Held> held_ = std::vector<Held>(size_t{4} * threads());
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
  listing.check_has_images(sources);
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
