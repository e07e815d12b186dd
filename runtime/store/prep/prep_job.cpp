#include "runtime/store/prep/prep_job.h"

#include "calotype/core/warnings.h"
#include "runtime/codecs/decoder.h"
#include "runtime/store/options/recipe_json.h"

namespace calotype {

Record PrepJob::record_of(size_t entry) const {
  const Entry& file = listing.entries[entry];
  const Outcome& outcome = outcomes[entry];
  return {file.source, std::string(file.path), outcome.problem.empty() ? file.label : std::nullopt,
          outcome};
}

Json PrepJob::rules() const {
  return {{"pixel_version", pixel_version},
          {"recipe", recipe_to_json(options.recipe)},
          {"reader_version", reader_version},
          {"max_pixels", options.max_pixels}};
}

IndexDraft PrepJob::draft_index(const Json& output) const {
  Json head = {{"version", index_version}};
  head.update(rules());
  head["sources"] = names_to_json(listing.source_paths());
  head["classes"] = names_to_json(listing.classes);
  head["ignored"] = listing.ignored;
  if (is_gray_by_default) {
    head["gray_by_default"] = true;
  }
  if (const auto [part, parts] = options.shard; parts > 1) {
    head["shard"] = {part, parts};
    head["listing"] = to_hex(listing_hash);
  }
  head.update(output);
  return {std::move(head), outcomes.size(), [this](size_t entry) { return record_of(entry); }};
}

void PrepJob::warn(const std::string& text) const {
  options.on_warning ? options.on_warning(text) : calotype::warn(text);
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

}  // namespace calotype
