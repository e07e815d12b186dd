#include "runtime/store/inspect/describe.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "calotype/core/thread_pool.h"
#include "calotype/core/warnings.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/parallel.h"
#include "runtime/codecs/decoder.h"
#include "runtime/kernels/array_files/npy_file.h"
#include "runtime/sources/entry_opener.h"
#include "runtime/sources/scan.h"
#include "runtime/sources/shards.h"
#include "runtime/store/inspect/channel_stats.h"
#include "runtime/store/options/recipe_json.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// The width and height of the upright picture.
std::pair<int, int> upright_size(const ImageHeader& header) {
  return header.orientation >= 5 ? std::pair(header.height, header.width)
                                 : std::pair(header.width, header.height);
}

Json describe_image(ByteSource& file) {
  const ImageHeader header = read_image_header(file);
  const auto [width, height] = upright_size(header);
  return {{"kind", "image"},
          {"format", name(header.format)},
          {"width", width},
          {"height", height},
          {"color", header.color},
          {"bit_depth", header.bit_depth},
          {"progressive", header.progressive},
          {"orientation", header.orientation},
          {"bytes", file.size()}};
}

Json describe_array(const fs::path& path, uint64_t bytes) {
  const NpyHeader header = read_npy_header(path);
  return {{"kind", "array"},
          {"dtype", name_to_json(dtype_name(header.descr))},
          {"shape", header.shape},
          {"order", header.fortran_order ? "F" : "C"},
          {"bytes", bytes}};
}

Json describe_file(const fs::path& path) {
  try {
    FileSource file(path);
    const ByteReader reader(file, ByteReader::header_chunk);
    return is_npy(reader.head()) ? describe_array(path, file.size()) : describe_image(file);
  } catch (const Error& error) {
    throw error.about(path.native());
  }
}

void add_index(Json& description, const fs::path& array) {
  const std::optional<StoredDataset> dataset = open_dataset(array, RowCheck::all);
  if (!dataset) {
    return;
  }
  const Index& index = dataset->store.index;
  description["kind"] = "dataset";
  description["recipe"] = recipe_to_json(dataset->recipe);
  description["sources"] = index.head.value("sources", Json::array());
  description["classes"] = names_to_json(dataset->classes);
  std::vector<size_t> class_counts(dataset->classes.size());
  for (size_t row = 0; row < index.rows.size(); ++row) {
    if (const std::optional<int> label = index.rows.label(row)) {
      ++class_counts[*label];
    }
  }
  description["class_counts"] = class_counts;
  description["skipped"] = Json::array();
  for (const Record& file : index.skipped) {
    description["skipped"].push_back(record_to_json(file));
  }
  if (index.head.contains("shard")) {
    description["shard"] = index.head["shard"];
  }
  description["index_was_edited"] = !index.is_untouched;
  const ChannelStats stats = channel_stats_of(*dataset);
  description["mean"] = stats.means;
  description["std"] = stats.deviations;
}

/// What the headers of a listing's images add up to.
struct Survey {
  std::map<std::string, size_t> formats;
  std::map<std::string, size_t> colors;
  std::map<std::pair<int, int>, size_t> sizes;
  std::vector<size_t> class_counts;
  size_t rotated = 0;
  uint64_t bytes = 0;
  /// By the entry's position.
  std::map<size_t, std::string> problems;

  void add(const Entry& entry, const ImageHeader& header, uint64_t file_bytes) {
    ++formats[std::string(name(header.format))];
    ++colors[std::string(header.color)];
    ++sizes[upright_size(header)];
    rotated += header.orientation == 1 ? 0 : 1;
    bytes += file_bytes;
    if (entry.label) {
      ++class_counts[*entry.label];
    }
  }
};

Survey read_headers(const Listing& listing) {
  Survey survey;
  survey.class_counts.resize(listing.classes.size());
  std::mutex mutex;
  const std::vector<uint32_t> order = listing.stream_order();
  EntryOpener opener(listing);
  parallel_for(listing.entries.size(), threads(), [&](size_t task, int /*slot*/) {
    const size_t position = order.empty() ? task : order[task];
    const Entry& entry = listing.entries[position];
    std::string problem = entry.problem.string();
    try {
      if (const auto file = opener.open(task, [&] { return problem.empty() ? &entry : nullptr; })) {
        const ImageHeader header = read_image_header(*file);
        const std::scoped_lock lock(mutex);
        survey.add(entry, header, file->size());
        return;
      }
    } catch (const Error& error) {
      if (!is_fault_of_image(error)) {
        rethrow_about(error, listing.path_of(entry).native());
      }
      problem = error.what();
    }
    const std::scoped_lock lock(mutex);
    survey.problems[position] = problem;
  });
  return survey;
}

/// The commonest first.
Json sizes_to_json(const std::map<std::pair<int, int>, size_t>& counts) {
  std::multimap<size_t, std::pair<int, int>, std::greater<>> by_count;
  for (const auto& [size, count] : counts) {
    by_count.emplace(count, size);
  }
  Json sizes = Json::array();
  for (const auto& [count, size] : by_count) {
    sizes.push_back({{"width", size.first}, {"height", size.second}, {"count", count}});
  }
  return sizes;
}

Json describe_source(const fs::path& path, const SourceOptions& options) {
  const Listing listing = scan({&path, 1}, {.sources = options, .takes_streams = true});
  std::ranges::for_each(listing.warnings, warn);
  const Survey survey = read_headers(listing);
  Json skipped = Json::array();
  for (const auto& [position, problem] : survey.problems) {
    skipped.push_back({{"path", name_to_json(listing.entries[position].path)},
                       {"reason", name_to_json(problem)}});
  }
  return {{"kind", "folder"},
          {"images", listing.entries.size() - skipped.size()},
          {"bytes", survey.bytes},
          {"formats", survey.formats},
          {"colors", survey.colors},
          {"sizes", sizes_to_json(survey.sizes)},
          {"rotated", survey.rotated},
          {"classes", names_to_json(listing.classes)},
          {"class_counts", survey.class_counts},
          {"ignored", listing.ignored},
          {"skipped", skipped}};
}

/// A folder, an archive, a folder in an archive, or a pattern.
bool holds_many_images(const fs::path& path) {
  if (std::error_code ignored; id_of(path)) {
    return fs::is_directory(path, ignored) || Archive::kind_of(path);
  }
  return split_at_archive(path) || expand_braces(path).front() != path.native();
}

}  // namespace

Json describe(const fs::path& path, const SourceOptions& options) {
  Json description = {{"path", name_to_json(path.native())}};
  description.update(holds_many_images(path) ? describe_source(path, options)
                                             : describe_file(path));
  if (description["kind"] == "array") {
    add_index(description, path);
  }
  return description;
}

}  // namespace calotype
