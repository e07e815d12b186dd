#include "runtime/dataset/prep/prep_job.h"

#include "runtime/codecs/decoder.h"
#include "runtime/images/recipe_rules.h"

namespace calotype {

Record PrepJob::record_of(size_t entry) const {
  const Entry& file = listing.entries[entry];
  const Outcome& outcome = outcomes[entry];
  return {file.source, file.path, outcome.problem.empty() ? file.label : std::nullopt, outcome};
}

Json PrepJob::rules() const {
  return {{"pixel_version", pixel_version},
          {"recipe", recipe_to_json(options.recipe)},
          {"reader_version", reader_version},
          {"max_pixels", options.max_pixels}};
}

void PrepJob::warn(const std::string& text) const {
  if (options.on_warning) {
    options.on_warning(text);
  }
}

void PrepJob::note(const std::string& text) const {
  if (options.on_note) {
    options.on_note(text);
  }
}

void PrepJob::announce(const std::string& text) const {
  if (options.on_start) {
    options.on_start(text);
  }
}

void PrepJob::stop_if_interrupted() const {
  if (options.interrupt != nullptr && *options.interrupt) {
    throw Error(ErrorCode::interrupted, "interrupted; the output is as it was");
  }
}

}  // namespace calotype
