#include "runtime/store/prep/earlier_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/base/files/failures.h"
#include "runtime/base/interruption.h"
#include "runtime/base/option_error.h"
#include "runtime/kernels/array_files/npy_file.h"
#include "runtime/sources/labels/split_names.h"
#include "runtime/store/formats/index_cache.h"
#include "runtime/store/formats/journal.h"
#include "runtime/store/formats/stored_array.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// The writers report damage, and rebuild what it has spoilt.
void unless_damaged(FunctionRef<void()> read) {
  try {
    read();
  } catch (const Error& error) {
    if (!is_fault_of_image(error)) {
      throw;
    }
  }
}

std::optional<Recipe> recipe_of_unfinished_run(const fs::path& array) {
  std::optional<Recipe> recipe;
  std::error_code error;
  for (fs::directory_iterator item(work_path(array), error);
       !error && item != fs::directory_iterator(); item.increment(error)) {
    if (item->path().extension() == ".journal") {
      unless_damaged([&] {
        FileSource file(item->path());
        RangeSource start(file, 0, std::min<uint64_t>(file.size(), 64 << 10));
        if (const Journal journal = parse_journal(start); journal.index.head.is_object()) {
          recipe = recipe_in(journal.index);
        }
      });
    }
  }
  return recipe;
}

/// By its place, or after a move by its bytes.
bool shares_a_file(const Index& index, const Listing& listing) {
  std::set<std::pair<uint64_t, uint64_t>> contents;
  std::set<FileId> places;
  const Json sources = index.head.value("sources", Json::array());
  std::set<std::string_view> members;
  const auto has_entry_at = [&](const Record& record) {
    const Json source =
        std::cmp_less(record.source, sources.size()) ? sources[record.source] : Json();
    const fs::path folder = source.is_string() ? name_from_json(source) : "";
    const std::optional<FileId> id = id_of(folder / record.path);
    if (id || !members.contains(record.path)) {
      return id && places.contains(*id);
    }
    const auto inside = split_at_archive(folder);
    return places.contains(id_of(inside ? inside->first : folder).value_or(FileId()));
  };
  // A rerun has its answer at once.
  if (!listing.entries.empty() &&
      index.rows[0].outcome.fingerprint.value_or(Fingerprint()).stamp == listing.entries[0].stamp) {
    return true;
  }
  for (const Entry& entry : listing.entries) {
    places.insert(entry.id);
    members.insert(listing.sources[entry.source].archive ? entry.path : "");
  }
  places.erase(FileId());
  for (const Record& record : index.rows) {
    stop_if_interrupted();
    if (has_entry_at(record)) {
      return true;
    }
    const Fingerprint content = record.outcome.fingerprint.value_or(Fingerprint());
    contents.emplace(content.size, content.hash);
  }
  return std::ranges::any_of(listing.entries, [&](const Entry& entry) {
    stop_if_interrupted();
    bool is_shared = entry.is_streamed() && contents.contains({entry.member.size, entry.stamp});
    if (!entry.is_streamed() && entry.problem.empty()) {
      unless_damaged([&] {
        FingerprintedSource file(listing.open(entry));
        const auto next = contents.lower_bound({file.size(), 0});
        is_shared = next != contents.end() && next->first == file.size() &&
                    contents.contains({file.size(), file.fingerprint().hash});
      });
    }
    return is_shared;
  });
}

/// As after np.save() over a dataset's array.
bool is_another_array(const fs::path& array, const EarlierOutput& earlier) {
  bool is_another = false;
  unless_damaged([&] {
    const NpyHeader header = read_npy_header(array);
    is_another = earlier.index && earlier.recipe && earlier.index->is_untouched &&
                 (!std::ranges::equal(earlier.recipe->shape(std::ssize(earlier.index->rows)),
                                      header.shape, std::cmp_equal<int64_t, uint64_t>) ||
                  dtype_name(header.descr) != long_name(earlier.recipe->dtype));
  });
  return is_another;
}

}  // namespace

EarlierOutput read_earlier_output(const fs::path& output) {
  EarlierOutput earlier;
  const bool is_array = is_array_path(output);
  unless_damaged([&] {
    const fs::path path = is_array ? settled_index(output, false) : output / folder_index_name;
    if (std::error_code ignored; !fs::is_regular_file(path, ignored) || !id_of(output)) {
      return;
    }
    FileSource file(path);
    Index index = is_array ? read_cached_index(index_path(output), file, false) : parse_index(file);
    earlier = {std::nullopt, recipe_in(index), classes_in(index)};
    earlier.index = std::move(index);
  });
  if (!earlier.index && is_array) {
    earlier.recipe = recipe_of_unfinished_run(output);
  }
  return earlier;
}

TrainClasses prepared_train_beside(const fs::path& output, std::span<const fs::path> inputs) {
  const auto is_held_out = [](const fs::path& path) {
    const std::string word = split_word_in((path / "").parent_path().filename().native());
    return !word.empty() && !word.starts_with("train");
  };
  std::vector<fs::path> paths = train_beside(output);
  if (paths.empty() && !split_word_in(output.filename().native()).starts_with("train") &&
      std::ranges::any_of(inputs, is_held_out)) {
    paths = train_beside(folder_of((output / "").parent_path()) /
                         (is_array_path(output) ? "val.npy" : "val"));
  }
  return paths.empty() ? TrainClasses()
                       : TrainClasses{read_earlier_output(paths[0]).classes, paths[0]};
}

GoneFiles::GoneFiles(const Json& sources, const Listing& listing) {
  std::set<std::optional<FileId>> archives;
  for (const Source& source : listing.sources) {
    archives.insert(source.archive ? std::optional(id_of(source.archive->status())) : std::nullopt);
  }
  archives.erase(std::nullopt);
  for (const Json& name : sources) {
    const fs::path path = name.is_string() ? name_from_json(name) : "";
    const auto inside = split_at_archive(path);
    sources_.emplace_back(path, archives.contains(id_of(inside ? inside->first : path)));
  }
}

bool GoneFiles::has(int64_t source, const fs::path& path) const {
  if (source < 0 || source >= std::ssize(sources_)) {
    return false;
  }
  const auto& [folder, is_listed_archive] = sources_[source];
  std::error_code error;
  if (!fs::is_directory(folder, error)) {
    return is_listed_archive;
  }
  fs::path part = folder;
  for (const fs::path& name : path) {
    part /= name;
    // A link to nothing may lead to a disk that is not mounted.
    if (fs::symlink_status(part, error).type() == fs::file_type::not_found) {
      return id_of(part.parent_path()).has_value();
    }
  }
  return false;
}

void check_replaceable(const fs::path& output, const EarlierOutput& earlier,
                       const Listing& listing) {
  if (const std::optional<struct stat> status = status_of(output);
      is_array_path(output) && status && S_ISREG(status->st_mode) && status->st_size > 0) {
    if (!id_of(pending_path(index_path(output))) &&
        (!id_of(index_path(output)) || is_another_array(output, earlier))) {
      throw in_the_way(output, "is an array that prep did not write");
    }
  }
  if (earlier.index && !earlier.index->rows.empty() && !shares_a_file(*earlier.index, listing)) {
    throw in_the_way(output, "is a dataset of other images");
  }
}

Error in_the_way(const fs::path& output, std::string_view cause) {
  return Error(ErrorCode::conflict, fmt::format("{}; choose another output, or give {}", cause,
                                                option_words("overwrite")))
      .about(output.native());
}

}  // namespace calotype
