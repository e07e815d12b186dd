#include "runtime/dataset/inspect/describe.h"

#include <algorithm>
#include <map>

#include "calotype/core/thread_pool.h"
#include "runtime/array_files/npy_file.h"
#include "runtime/codecs/decoder.h"
#include "runtime/dataset/inspect/channel_stats.h"
#include "runtime/options/recipe_json.h"
#include "runtime/sources/scan.h"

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
  const std::optional<StoredDataset> dataset = open_dataset(array);
  if (!dataset) {
    return;
  }
  const Index& index = dataset->store.index;
  description["kind"] = "dataset";
  description["recipe"] = recipe_to_json(dataset->recipe);
  description["sources"] = index.head.value("sources", Json::array());
  description["classes"] = names_to_json(dataset->classes);
  std::vector<size_t> class_counts(dataset->classes.size());
  for (const Record& row : index.rows) {
    if (row.label) {
      ++class_counts[*row.label];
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

struct Probe {
  ImageHeader header;
  uint64_t bytes = 0;
  std::string problem;
};

std::vector<Probe> read_headers(const Listing& listing) {
  std::vector<Probe> probes(listing.entries.size());
  parallel_for(probes.size(), threads(), [&](size_t index, int /*slot*/) {
    const Entry& entry = listing.entries[index];
    Probe& probe = probes[index];
    probe.problem = entry.problem;
    if (!probe.problem.empty()) {
      return;
    }
    try {
      FileSource file(listing.path_of(entry));
      probe.header = read_image_header(file);
      probe.bytes = file.size();
    } catch (const Error& error) {
      probe.problem = error.what();
    }
  });
  return probes;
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

Json describe_folder(const fs::path& path) {
  const Listing listing = scan({&path, 1});
  const std::vector<Probe> probes = read_headers(listing);
  std::map<std::string, size_t> formats;
  std::map<std::string, size_t> colors;
  std::map<std::pair<int, int>, size_t> sizes;
  std::vector<size_t> class_counts(listing.classes.size());
  size_t rotated = 0;
  uint64_t bytes = 0;
  Json skipped = Json::array();
  for (size_t i = 0; i < probes.size(); ++i) {
    const Entry& entry = listing.entries[i];
    const auto& [header, file_bytes, problem] = probes[i];
    if (!problem.empty()) {
      skipped.push_back({{"path", name_to_json(entry.path)}, {"reason", name_to_json(problem)}});
      continue;
    }
    ++formats[std::string(name(header.format))];
    ++colors[std::string(header.color)];
    ++sizes[upright_size(header)];
    rotated += header.orientation == 1 ? 0 : 1;
    bytes += file_bytes;
    if (entry.label) {
      ++class_counts[*entry.label];
    }
  }
  return {{"kind", "folder"},
          {"images", probes.size() - skipped.size()},
          {"bytes", bytes},
          {"formats", formats},
          {"colors", colors},
          {"sizes", sizes_to_json(sizes)},
          {"rotated", rotated},
          {"classes", names_to_json(listing.classes)},
          {"class_counts", class_counts},
          {"ignored", listing.ignored},
          {"skipped", skipped}};
}

}  // namespace

Json describe(const fs::path& path) {
  Json description = {{"path", name_to_json(path.native())}};
  std::error_code ignored;
  description.update(fs::is_directory(path, ignored) ? describe_folder(path) : describe_file(path));
  if (description["kind"] == "array") {
    add_index(description, path);
  }
  return description;
}

}  // namespace calotype
