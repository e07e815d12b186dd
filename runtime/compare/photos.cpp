#include "runtime/compare/photos.h"

#include <fmt/core.h>

#include <bit>
#include <deque>

#include "calotype/core/thread_pool.h"
#include "runtime/core/text.h"
#include "runtime/images/picture_reader.h"
#include "runtime/measure/sampler.h"
#include "runtime/ops/resize/resize_views.h"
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

}  // namespace

Photos load_photos(const std::filesystem::path& folder) {
  constexpr size_t most_pictures = 16;
  constexpr int64_t most_bytes = 64'000'000;
  const Listing listing = scan(std::array{folder});
  if (listing.entries.empty()) {
    throw Error(ErrorCode::not_found, fmt::format("no images in {} ({} other files ignored)",
                                                  printable(folder.native()), listing.ignored));
  }
  Photos photos{folder, listing.entries.size()};
  MemoryBudget budget(decoding_budget);
  PictureReader loader({}, budget, PictureReader::Extent::whole);
  int64_t bytes = 0;
  for (const size_t index : spread_order(photos.found)) {
    if (photos.pictures.size() == most_pictures || bytes >= most_bytes) {
      break;
    }
    const Entry& entry = listing.entries[index];
    Tensor picture;
    const auto keep = [&](const Picture& loaded) {
      picture = detail::tensor_of(loaded.pixels).clone();
    };
    const std::string problem =
        entry.problem.empty() ? loader.load(listing.path_of(entry), keep).problem : entry.problem;
    if (problem.empty()) {
      photos.paths.push_back(listing.path_of(entry));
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
  MemoryBudget budget(decoding_budget);
  std::deque<PictureReader> loaders;
  while (loaders.size() < std::min<size_t>(threads(), photos.paths.size())) {
    loaders.emplace_back(PrepOptions(), budget, PictureReader::Extent::whole);
  }
  const auto decode_on = [&](int thread_limit) {
    parallel_for(photos.paths.size(), thread_limit, [&](size_t k, int slot) {
      const Outcome outcome = loaders[slot].load(photos.paths[k], [](const Picture&) {});
      if (!outcome.problem.empty()) {
        throw Error(ErrorCode::conflict, outcome.problem).about(photos.paths[k].native());
      }
    });
  };
  const std::array trials = {Trial{[&] { decode_on(1); }}, Trial{[&] { decode_on(threads()); }}};
  const Sampled sampled = sample(trials, seconds);
  photos.decoding_alone = sampled.timings[0];
  photos.decoding = sampled.timings[1];
}

}  // namespace calotype::measure
