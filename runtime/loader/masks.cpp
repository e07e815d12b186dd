#include "runtime/loader/masks.h"

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/warnings.h"
#include "runtime/core/text.h"
#include "runtime/loader/sample_source.h"
#include "runtime/sources/labels/name_index.h"

namespace calotype {
namespace {

std::string shown_path(const Images& images, int64_t position) {
  return printable(images.path(position).native());
}

/// The names without the folders that all of them share, which differ between images and masks.
Listing names_of(const Images& images) {
  Listing listing{.sources = {{"."}}};
  std::string shared = images.size() == 0 ? "" : images.source().name(0);
  for (int64_t position = 0; position < images.size(); ++position) {
    const std::string_view name = listing.names->keep(images.source().name(position));
    shared.erase(std::ranges::mismatch(shared, name).in1, shared.end());
    listing.entries.push_back({name});
  }
  listing.sources[0].wrapper = shared.rfind('/') + 1;
  return listing;
}

}  // namespace

std::vector<int64_t> pair_masks(const Images& images, const Images& masks) {
  const Listing names = names_of(masks);
  const NameIndex index(names, true);
  std::vector<int64_t> pairs(images.size(), -1);
  std::vector<int64_t> owners(masks.size(), -1);
  for (int64_t image = 0; image < images.size(); ++image) {
    const NameIndex::Match match = index.find(images.source().name(image));
    const auto mask = static_cast<int64_t>(match.entry);
    if (match.kind == NameIndex::Match::Kind::none) {
      continue;
    }
    if (match.kind == NameIndex::Match::Kind::several) {
      detail::refuse(fmt::format("both {} and {} could be the mask of {}", shown_path(masks, mask),
                                 shown_path(masks, static_cast<int64_t>(match.rival)),
                                 shown_path(images, image)));
    }
    // A subset may hold one image twice.
    if (const int64_t owner = std::exchange(owners[mask], image);
        owner >= 0 && images.path(owner) != images.path(image)) {
      detail::refuse(fmt::format("{} could be the mask of both {} and {}", shown_path(masks, mask),
                                 shown_path(images, owner), shown_path(images, image)));
    }
    pairs[image] = mask;
  }
  if (images.size() > 0 && std::ranges::max(pairs) < 0) {
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format(
            "no image has a mask of the same name: the first image is {}, and the first mask {}",
            shown_path(images, 0), masks.size() == 0 ? "is missing" : shown_path(masks, 0)));
  }
  return pairs;
}

std::vector<int64_t> positions_with_masks(const Images& images, const Images& masks) {
  const std::vector<int64_t> pairs = pair_masks(images, masks);
  std::vector<int64_t> positions;
  Tally unpaired;
  for (int64_t image = 0; image < images.size(); ++image) {
    pairs[image] >= 0 ? positions.push_back(image)
                      : unpaired.add_described([&] { return shown_path(images, image); });
  }
  if (unpaired.count() > 0) {
    warn("images without a mask of the same name are left out: " + unpaired.words());
  }
  return positions;
}

Images masks_in_order(const Images& images, const Images& masks) {
  const std::vector<int64_t> pairs = pair_masks(images, masks);
  if (const auto lone = std::ranges::find(pairs, -1); lone != pairs.end()) {
    detail::refuse(fmt::format(
        "{} has no mask of the same name; having_masks() gives the images that have one",
        shown_path(images, lone - pairs.begin())));
  }
  return masks.subset(pairs);
}

}  // namespace calotype
