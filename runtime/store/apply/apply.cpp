#include "runtime/store/apply/apply.h"

#include <fmt/core.h>

#include <deque>

#include "calotype/core/thread_pool.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/option_error.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/engine/engine.h"
#include "runtime/engine/survey.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/own_generator/building.h"
#include "runtime/execute/own_generator/given_inputs.h"
#include "runtime/execute/own_generator/isolated_pipeline.h"
#include "runtime/execute/picture_reader.h"
#include "runtime/plan/recipes.h"
#include "runtime/store/apply/applied_output.h"
#include "runtime/store/apply/prepared_listing.h"

namespace calotype {
namespace {

/// A process takes a moment to start, so it should get this many images.
constexpr size_t images_per_process = 4;

class Run {
 public:
  Run(const Listing& listing, AppliedOutput& output, const ApplyOptions& options,
      const Recipe& recipe)
      : listing_(listing),
        recipe_(recipe),
        output_(output),
        options_(options),
        rows_(listing.entries.size()) {}

  ApplySummary finish() {
    start_pipelines();
    const Stopwatch watch;
    recipe_.color = pipelines_[0].takes_gray() ? Color::gray : Color::rgb;
    MemoryBudget budget(decoding_budget);
    std::deque<PictureReader> readers;
    while (readers.size() < pipelines_.size()) {
      readers.emplace_back(ImageSettings{recipe_}, budget);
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
    Json list = {{"version", applied_list_version},
                 {"generator", summary_.generator},
                 {"params", names_to_json(options_.generator.params)},
                 {"sources", names_to_json(listing_.source_paths())},
                 {"classes", names_to_json(listing_.classes)},
                 {"rows", rows_},
                 {"skipped", skipped_}};
    if (recipe_.alpha != Alpha::drop) {
      list["alpha"] = alpha_names[static_cast<size_t>(recipe_.alpha)];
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
    request.update({{"winner", name_to_json(options_.winner.native())}, {"schedule", ""}});
    const Json given = inputs_.inputs_of(options_.generator.inputs);
    PipelineBuilder builder(options_.generator, request);
    Json job = builder.built();
    job.update({{"inputs", builder.read_inputs(given)},
                {"size", options_.size},
                {"threads", threads() / count}});
    summary_.generator = name_from_json(job.at("name"));
    for (int k = 0; k < count; ++k) {
      pipelines_.emplace_back(job, options_.generator.timeout);
    }
  }

  /// An entry on its way to the output.
  struct Held {
    Tensor result;
    /// Why it is skipped.
    std::string problem;
    size_t number = 0;
  };

  /// Returns the result's bytes.
  int64_t compute(size_t entry, PictureReader& reader, IsolatedPipeline& pipeline) {
    Held& held = held_[entry % held_.size()] = {};
    const Entry& file = listing_.entries[entry];
    bool is_decoded = false;
    try {
      const auto planner = [&](Size size) {
        Plan plan(size, recipe_.channels());
        if (options_.fits) {
          frame(plan, recipe_);
        }
        return plan;
      };
      reader.read(*listing_.open(file), planner, [&](const Plan& plan, const Pixels& pixels) {
        thread_local Workspace workspace;
        is_decoded = true;
        const Pixels room = pipeline.room_for(plan.width(), plan.height(), plan.channels());
        execute(plan, pixels, workspace, room.tensor());
      });
      const Tensor made = pipeline.run();
      const bool is_planar = made.dim() == 3 && recipe_.layout == Layout::chw;
      held.result = empty(is_planar ? made.permute({2, 0, 1}).shape() : made.shape(), made.dtype());
      held.result.copy_(is_planar ? made.permute({2, 0, 1}) : made);
    } catch (const Error& error) {
      const auto* declined = dynamic_cast<const ServiceError*>(&error);
      if (declined != nullptr && declined->is_refusal()) {
        held.problem = fmt::format("{} refuses it: {}", summary_.generator,
                                   printable(without_name(error.what())));
      } else if (is_decoded || !is_fault_of_image(error)) {
        rethrow_about(error, listing_.path_of(file).native());
      } else {
        held.problem = error.what();
      }
    }
    return held.result.nbytes();
  }

  [[nodiscard]] std::string_view without_name(std::string_view message) const {
    const std::string opening = summary_.generator + ": ";
    return message.substr(message.starts_with(opening) ? opening.size() : 0);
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
  Recipe recipe_;
  AppliedOutput& output_;
  const ApplyOptions& options_;
  GivenInputs inputs_;
  std::deque<IsolatedPipeline> pipelines_;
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
  Recipe recipe = reading.recipe;
  if (options.fits) {
    if (options.size.size() < 2) {
      throw OptionError("to resize the pictures, give <size> too");
    }
    recipe.width = static_cast<int>(std::min<int64_t>(options.size[0], INT32_MAX));
    recipe.height = static_cast<int>(std::min<int64_t>(options.size[1], INT32_MAX));
    check_recipe(recipe);
  }
  const Json earlier = earlier_applied_list(output, reading.overwrite);
  const bool goes_on = !earlier.is_null() && !reading.overwrite;
  KnownClasses known;
  for (const Json& name : goes_on ? earlier.value("classes", Json()) : Json()) {
    known.earlier.push_back(name_from_json(name));
  }
  const bool are_prepared = std::ranges::any_of(sources, is_prepared);
  const Listing listing =
      are_prepared
          ? listing_of_prepared(sources, output)
          : scan(sources, {.sources = reading.sources,
                           .excluded = is_array_path(output) ? std::nullopt : id_of(output),
                           .known = known,
                           .needs_labels = is_array_path(output)});
  listing.check_has_images(sources);
  for (const std::string& warning : listing.warnings) {
    options.on_warning(warning);
  }
  if (!are_prepared && !goes_on) {
    survey(listing, {.depth = !reading.chosen.depth, .white = !reading.chosen.alpha});
  }
  const std::unique_ptr<AppliedOutput> written =
      open_applied_output(output, listing, earlier, reading);
  if (goes_on && !reading.chosen.alpha) {
    const Json stored = earlier.value("alpha", Json());
    recipe.alpha = stored == "white" ? Alpha::white : Alpha::drop;
    recipe.alpha = stored == "black" ? Alpha::black : recipe.alpha;
  }
  ApplySummary summary = Run(listing, *written, options, recipe).finish();
  if (const std::string warning = written->warning(); !warning.empty()) {
    options.on_warning(warning);
  }
  return summary;
}

}  // namespace calotype
