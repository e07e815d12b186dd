#include "runtime/compare/photos.h"

#include <fmt/core.h>

#include <bit>

#include "calotype/core/thread_pool.h"
#include "runtime/core/text.h"
#include "runtime/images/worker_team.h"
#include "runtime/io/failures.h"
#include "runtime/measure/sampler.h"
#include "runtime/ops/resize/run.h"
#include "runtime/sources/scan.h"

namespace calotype::measure {
namespace {

/// 0 to count - 1, in an order whose every beginning is spread evenly: 0, 4, 2, 6, 1, ...
std::vector<size_t> spread_order(size_t count) {
  std::vector<size_t> order = {0};
  for (size_t step = std::bit_ceil(count); step > 1; step /= 2) {
    for (size_t k = step / 2; k < count; k += step) {
      order.push_back(k);
    }
  }
  return order;
}

/// Returns why the file cannot be decoded, or nothing.
std::string try_decoding(ImageWorker& worker, const Listing& listing, const Entry& entry,
                         FunctionRef<void(const ImageView&)> use) {
  try {
    worker.reader().read_whole(*listing.open(entry), use);
    return {};
  } catch (const Error& error) {
    if (!is_fault_of_image(error)) {
      rethrow_about(error, listing.path_of(entry).native());
    }
    return error.what();
  }
}

}  // namespace

Photos load_photos(const std::filesystem::path& folder, Color color) {
  constexpr size_t most_pictures = 16;
  constexpr int64_t most_bytes = 64'000'000;
  const Listing listing = scan(std::array{folder}, {.needs_labels = false});
  if (listing.entries.empty()) {
    throw Error(ErrorCode::not_found, fmt::format("no images in {} ({} other files ignored)",
                                                  printable(folder.native()), listing.ignored));
  }
  Photos photos{folder, listing.entries.size(), color};
  photos.chosen.sources = listing.sources;
  photos.chosen.names = listing.names;
  WorkerTeam team({.recipe = {.color = color}}, 1);
  int64_t bytes = 0;
  for (const size_t index : spread_order(photos.found)) {
    if (photos.pictures.size() == most_pictures || bytes >= most_bytes) {
      break;
    }
    const Entry& entry = listing.entries[index];
    Tensor picture;
    const auto keep = [&](const ImageView& pixels) { picture = detail::tensor_of(pixels).clone(); };
    const std::string problem = entry.problem.empty() ? try_decoding(team[0], listing, entry, keep)
                                                      : entry.problem.string();
    if (problem.empty()) {
      photos.paths.push_back(listing.path_of(entry));
      photos.chosen.entries.push_back(entry);
      photos.pictures.push_back(picture);
      bytes += picture.nbytes();
    } else {
      photos.skipped.push_back({listing.path_of(entry), problem});
    }
  }
  if (photos.pictures.empty()) {
    const auto& [path, reason] = photos.skipped.front();
    throw Error(ErrorCode::bad_data, fmt::format("no image could be read; the first is {}: {}",
                                                 printable(path.native()), reason));
  }
  return photos;
}

void time_decoding(Photos& photos, double seconds) {
  WorkerTeam team({.recipe = {.color = photos.color}}, photos.paths.size());
  const auto decode_on = [&](int thread_limit) {
    parallel_for(photos.paths.size(), thread_limit, [&](size_t k, int slot) {
      const std::string problem =
          try_decoding(team[slot], photos.chosen, photos.chosen.entries[k], [](ImageView) {});
      if (!problem.empty()) {
        throw Error(ErrorCode::conflict, problem).about(photos.paths[k].native());
      }
    });
  };
  const std::array trials = {Trial{[&] { decode_on(1); }}, Trial{[&] { decode_on(team.size()); }}};
  const Sampled sampled = sample(trials, seconds);
  photos.decoding_alone = sampled.timings[0];
  photos.decoding = sampled.timings[1];
}

}  // namespace calotype::measure
