#include "runtime/compare/photos.h"

#include <fmt/core.h>

#include <bit>
#include <deque>

#include "calotype/core/thread_pool.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/parallel.h"
#include "runtime/base/text.h"
#include "runtime/compare/measure/sampler.h"
#include "runtime/execute/picture_reader.h"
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

std::optional<Error> try_decoding(PictureReader& reader, const Listing& listing, const Entry& entry,
                                  FunctionRef<void(const Pixels&)> use) {
  return fault_in_image([&] { reader.read_whole(*listing.open(entry), use); },
                        [&] { return listing.path_of(entry).native(); });
}

}  // namespace

Photos load_photos(const std::filesystem::path& folder, Color color, size_t most_pictures) {
  constexpr int64_t most_bytes = 64'000'000;
  const Listing listing = scan(std::array{folder}, {.needs_labels = false});
  listing.check_has_images({&folder, 1});
  Photos photos{folder, listing.entries.size(), color};
  photos.chosen.sources = listing.sources;
  photos.chosen.names = listing.names;
  MemoryBudget budget(decoding_budget);
  PictureReader reader({{.color = color}}, budget);
  int64_t bytes = 0;
  for (const size_t index : spread_order(photos.found)) {
    if (photos.pictures.size() == most_pictures || bytes >= most_bytes) {
      break;
    }
    const Entry& entry = listing.entries[index];
    Tensor picture;
    const auto keep = [&](const Pixels& pixels) { picture = pixels.tensor().clone(); };
    if (const std::optional<Error> fault = try_decoding(reader, listing, entry, keep); !fault) {
      photos.paths.push_back(listing.path_of(entry));
      photos.chosen.entries.push_back(entry);
      photos.pictures.push_back(picture);
      bytes += picture.nbytes();
    } else {
      photos.skipped.push_back({listing.path_of(entry), fault->what()});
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
  std::deque<PictureReader> readers;
  while (std::ssize(readers) < threads()) {
    readers.emplace_back(ImageSettings{{.color = photos.color}}, budget);
  }
  const auto decode_on = [&](int thread_limit) {
    parallel_for(photos.paths.size(), thread_limit, [&](size_t k, int slot) {
      if (const std::optional<Error> fault =
              try_decoding(readers[slot], photos.chosen, photos.chosen.entries[k], [](Pixels) {})) {
        throw Error(ErrorCode::conflict, fault->what()).about(photos.paths[k].native());
      }
    });
  };
  const std::array trials = {Trial{[&] { decode_on(1); }}, Trial{[&] { decode_on(threads()); }}};
  const Sampled sampled = sample(trials, seconds);
  photos.decoding_alone = sampled.timings[0];
  photos.decoding = sampled.timings[1];
}

}  // namespace calotype::measure
