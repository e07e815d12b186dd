#include "runtime/dataset/prep/prep_job.h"

#include <fmt/core.h>
#include <map>
#include "calotype/core/warnings.h"
#include "runtime/codecs/decoder.h"
#include "runtime/core/option_error.h"
#include "runtime/core/text.h"
#include "runtime/options/recipe_json.h"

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
  if (const auto [part, parts] = options.shard; parts > 1) {
    head["shard"] = {part, parts};
    head["listing"] = to_hex(listing_hash);
  }
  head.update(output);
  return {std::move(head), outcomes.size(), [this](size_t entry) { return record_of(entry); }};
}

void PrepJob::warn_of_new_class_numbers(const Index& earlier) const {
  std::map<std::string, size_t, std::less<>> numbers;
  for (const Json& name : earlier.head.value("classes", Json())) {
    numbers.emplace(name.is_string() ? name_from_json(name) : "", numbers.size());
  }
  Tally moved;
  for (size_t now = 0; now < listing.classes.size(); ++now) {
    if (const auto before = numbers.find(listing.classes[now]);
        before != numbers.end() && before->second != now) {
      moved.add_described([&] {
        return fmt::format("{} was {} and is now {}", printable(before->first), before->second,
                           now);
      });
    }
  }
  if (moved.count() > 0) {
    warn(
        fmt::format("the class numbers change, so a model trained on the earlier labels no longer "
                    "fits; {} with an earlier dataset keeps its numbers. Classes: {}",
                    option_words("recipe"), moved.words()));
  }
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
