#include "runtime/sources/labelling.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/base/files/failures.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/option_error.h"
#include "runtime/sources/labels/class_folders.h"
#include "runtime/sources/labels/label_table.h"
#include "runtime/sources/labels/split_names.h"
#include "runtime/sources/labels/table_columns.h"
#include "runtime/sources/labels/table_lines.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

fs::path train_file_beside(const fs::path& file) {
  const std::vector<fs::path> found = file.empty() ? std::vector<fs::path>() : train_beside(file);
  std::error_code ignored;
  return found.empty() || fs::is_directory(found[0], ignored) ? fs::path() : found[0];
}

/// The deepest folder that holds all of a list's files.
fs::path folder_of_all(const Listing& listing) {
  const auto first = std::ranges::find(listing.entries, false, &Entry::is_missing);
  if (first == listing.entries.end()) {
    return {};
  }
  std::string_view common = first->path;
  for (const Entry& entry : listing.entries) {
    if (!entry.is_missing) {
      common = {common.begin(), std::ranges::mismatch(common, entry.path).in1};
    }
  }
  return listing.sources[first->source].path / common.substr(0, common.rfind('/') + 1);
}

class Labeller {
 public:
  Labeller(Listing& listing, std::span<const fs::path> sources, const ScanOptions& options,
           LabelClues clues, const ListClasses& list_classes)
      : listing_(listing),
        sources_(sources),
        options_(options),
        given_(options.sources),
        clues_(std::move(clues)),
        list_classes_(list_classes),
        known_(options.known) {
    known_.listed_train = [this](bool has_numbers) -> const TrainClasses& {
      return train_ ? *train_ : train_.emplace(list_train(has_numbers));
    };
  }

  void label() {
    const bool has_table = !given_.labels.empty();
    if (!has_table && !(given_.name_column + given_.label_column).empty() &&
        given_.indexed.empty()) {
      throw OptionError("<name_column> and <label_column> need <labels>");
    }
    const auto knows = [this](std::string_view name) { return is_known(name); };
    const LabelSet folders = label_by_folders(listing_, knows);
    const std::optional<LabelSet> of_table =
        has_table && !listing_.entries.empty() ? apply_table() : std::nullopt;
    std::vector<const LabelSet*> sets(listing_.sources.size(), of_table ? &*of_table : &folders);
    for (size_t k = 0; k < sets.size() && !of_table; ++k) {
      sets[k] = listing_.sources[k].has_own_labels ? &clues_.own_labels[k] : &folders;
    }
    const bool needs_labels = options_.needs_labels && options_.columns.empty();
    try {
      if (!of_table && !given_.classes) {
        doubt_folders(listing_, knows);
        doubt_json_shard(folders);
      }
      number_classes(listing_, sets, given_, known_);
    } catch (const ClassDoubt&) {
      if (of_table || given_.classes || needs_labels) {
        throw;
      }
      listing_.forget_labels();
    }
    if (needs_labels && !has_table) {
      warn_if_unlabelled();
    }
  }

 private:
  bool is_known(std::string_view name) {
    const auto is_in = [&](const std::vector<std::string>& classes) {
      return std::ranges::count(classes, composed(name), composed) > 0;
    };
    if (given_.classes) {
      return is_in(*given_.classes);
    }
    const std::vector<std::string>& prepared = known_.prepared_train.names;
    if (known_.inherited.empty() && known_.earlier.empty() && prepared.empty()) {
      return given_.labels.empty() && is_in(known_.listed_train(false).names);
    }
    return is_in(known_.inherited) || is_in(known_.earlier) || is_in(prepared);
  }

  /// Nothing if the table gives only columns.
  std::optional<LabelSet> apply_table() {
    const std::string text = read_table(given_);
    std::optional<LabelSet> set;
    try {
      if (options_.columns.empty() || !given_.label_column.empty()) {
        set = label_by_text(listing_, text, given_);
      }
      if (!options_.columns.empty()) {
        add_table_columns(listing_, text, given_, options_.columns);
      }
    } catch (const Error& error) {
      rethrow_about(error, given_.labels.native());
    }
    return set;
  }

  /// Labels in "0.json" would be lost, and "train/0.jpg" would be in a class "train".
  void doubt_json_shard(const LabelSet& folders) const {
    for (const auto& [source, signs] : clues_.json_shards) {
      const bool has_folder = !folders.names.empty() || !listing_.sources[source].wrapper.empty();
      if (folders.names.size() < 2 && (signs.has_labels_in_json || has_folder) &&
          (known_.earlier.empty() || known_.earlier != folders.names)) {
        throw ClassDoubt(listing_.sources[source].path.native(),
                         fmt::format("has a .json beside each image, and no .cls; ct.Images takes "
                                     "those with columns='json', and an empty {} takes no labels",
                                     option_words("classes")));
      }
    }
  }

  /// Folders with different names are likely to be the classes themselves.
  void warn_if_unlabelled() {
    const bool expects_labels = given_.classes
                                    ? !given_.classes->empty()
                                    : clues_.has_several_folders || !known_.inherited.empty();
    if (expects_labels && !listing_.entries.empty() &&
        std::ranges::none_of(listing_.entries,
                             [](const Entry& entry) { return entry.label.has_value(); })) {
      listing_.warnings.push_back(
          fmt::format("no image has a label, because the classes are the folders inside a source; "
                      "name the folder that holds the class folders, or give a table with {}",
                      option_words("labels")));
    }
  }

  /// Such as "train" and "train.csv" beside "val" and "val.csv".
  [[nodiscard]] TrainClasses list_train(bool has_numbers) const {
    if (!list_classes_ || !options_.needs_labels) {
      return {};
    }
    ScanOptions options{
        .sources = given_, .list = train_file_beside(options_.list), .takes_streams = true};
    options.sources.labels = train_file_beside(given_.labels);
    const fs::path& table = options.sources.labels;
    std::vector<fs::path> twins;
    if (options.list.empty()) {
      twins = train_beside(sources_.empty() ? folder_of_all(listing_) : sources_[0]);
    }
    const fs::path& images = twins.empty() ? options.list : twins[0];
    const fs::path shown = table.empty() ? images : table;
    // Two tables of numbers agree by themselves.
    if (shown.empty() || (has_numbers && (!table.empty() || !given_.indexed.empty()))) {
      return {};
    }
    if (table.empty()) {
      options.sources.name_column = options.sources.label_column = "";
    }
    try {
      return {list_classes_(twins.empty() ? sources_ : twins, options), shown};
    } catch (const ClassDoubt&) {
      throw;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::interrupted) {
        throw;
      }
      return {};
    }
  }

  Listing& listing_;
  std::span<const fs::path> sources_;
  const ScanOptions& options_;
  const SourceOptions& given_;
  LabelClues clues_;
  const ListClasses& list_classes_;
  KnownClasses known_;
  std::optional<TrainClasses> train_;
};

}  // namespace

void label_listing(Listing& listing, std::span<const fs::path> sources, const ScanOptions& options,
                   LabelClues clues, const ListClasses& list_classes) {
  Labeller(listing, sources, options, std::move(clues), list_classes).label();
}

}  // namespace calotype
