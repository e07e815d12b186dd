#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "calotype/core/warnings.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/sources/catalog.h"
#include "runtime/sources/images/images.h"

namespace calotype {
namespace {

std::string shown_path(const Images& images, int64_t position) {
  return printable(images.path(position).native());
}

/// A path without its extension, as parts from the last to the first.
struct Parts {
  std::vector<std::string> all;
  /// How many of them lie below the source.
  size_t own = 0;
};

/// Images or masks, with what is to be left off their names.
struct Named {
  const Images& files;
  bool drops_image_word = false;
  std::string_view suffix = {};
};

/// Empty for a name without the suffix.
Parts parts_of(const Named& named, int64_t position) {
  const std::string stem = stem_of(named.files, position);
  if (!stem.ends_with(named.suffix)) {
    return {};
  }
  const std::string name = named.files.catalog().name(position);
  Parts parts{{}, static_cast<size_t>(std::ranges::count(name, '/')) + 1};
  for (const auto& folder : named.files.path(position).lexically_normal().parent_path()) {
    parts.all.push_back(composed(folder.native()));
  }
  const std::string_view kept =
      named.drops_image_word ? without_image_word(stem) : std::string_view(stem);
  parts.all.emplace_back(kept.substr(0, kept.size() - named.suffix.size()));
  std::ranges::reverse(parts.all);
  parts.own = std::min(parts.own, parts.all.size());
  return parts;
}

/// 0 unless the image lies in all the folders that the mask has below its source. Otherwise, the
/// more parts the two paths share, the higher.
int likeness(const Parts& image, const Parts& mask) {
  int shared = 0;
  for (size_t k = 0; k < mask.all.size(); ++k) {
    const bool is_same = k < image.all.size() && image.all[k] == mask.all[k];
    if (!is_same && k < mask.own) {
      return 0;
    }
    shared += is_same ? 1 : 0;
  }
  return shared;
}

/// The best so far, and any other that is as good.
struct Choice {
  int likeness = 0;
  int64_t best = -1;
  int64_t rival = -1;

  void offer(int64_t position, int its_likeness) {
    if (its_likeness > likeness) {
      *this = {its_likeness, position};
    } else if (its_likeness == likeness && likeness > 0) {
      rival = position;
    }
  }
};

class MaskFinder {
 public:
  explicit MaskFinder(const Named& masks) : masks_(masks) {
    for (int64_t mask = 0; mask < masks.files.size(); ++mask) {
      const Parts parts = parts_of(masks, mask);
      for (size_t count = 1; count <= parts.all.size(); ++count) {
        by_ending_.emplace_back(hash_of_ending(parts, count), mask);
      }
    }
    std::ranges::sort(by_ending_);
  }

  /// Videos' frames share their names by the thousand, so it starts from the longest ending.
  [[nodiscard]] Choice find(const Parts& image) const {
    Choice choice;
    for (size_t count = image.all.size(); count > 0 && choice.best < 0; --count) {
      const uint64_t hash = hash_of_ending(image, count);
      for (auto each = std::ranges::lower_bound(by_ending_, std::pair(hash, int64_t{0}));
           each != by_ending_.end() && each->first == hash; ++each) {
        choice.offer(each->second, likeness(image, parts_of(masks_, each->second)));
      }
      stop_if_interrupted();
    }
    return choice;
  }

 private:
  static uint64_t hash_of_ending(const Parts& parts, size_t count) {
    return hash_of(bytes_of(fmt::format("{}", fmt::join(std::span(parts.all).first(count), "/"))));
  }

  Named masks_;
  std::vector<std::pair<uint64_t, int64_t>> by_ending_;
};

std::vector<int64_t> pair_by_name(const Named& image_names, const Named& mask_names) {
  const Images& images = image_names.files;
  const Images& masks = mask_names.files;
  const MaskFinder finder(mask_names);
  std::vector<int64_t> pairs(images.size(), -1);
  std::vector<Choice> owners(masks.size());
  for (int64_t image = 0; image < images.size(); ++image) {
    const Choice mask = finder.find(parts_of(image_names, image));
    if (mask.rival >= 0 && masks.path(mask.rival) != masks.path(mask.best)) {
      detail::refuse(fmt::format("both {} and {} could be the mask of {}",
                                 shown_path(masks, mask.best), shown_path(masks, mask.rival),
                                 shown_path(images, image)));
    }
    if (mask.best >= 0) {
      pairs[image] = mask.best;
      owners[mask.best].offer(image, mask.likeness);
    }
  }
  for (int64_t image = 0; image < images.size(); ++image) {
    // A subset may hold one image twice.
    if (pairs[image] < 0 || images.path(owners[pairs[image]].best) == images.path(image)) {
      continue;
    }
    const Choice& owner = owners[pairs[image]];
    if (likeness(parts_of(image_names, image), parts_of(mask_names, pairs[image])) ==
        owner.likeness) {
      detail::refuse(fmt::format("{} could be the mask of both {} and {}",
                                 shown_path(masks, pairs[image]), shown_path(images, owner.best),
                                 shown_path(images, image)));
    }
    pairs[image] = -1;
  }
  return pairs;
}

}  // namespace

std::vector<int64_t> pair_masks(const Images& images, const Images& masks) {
  // In a folder that holds both, each file is its own mask by name.
  const auto pairs_two_files = [&](std::span<const int64_t> pairs) {
    for (int64_t image = 0; image < images.size(); ++image) {
      if (pairs[image] >= 0 &&
          masks.path(pairs[image]).lexically_normal() != images.path(image).lexically_normal()) {
        return true;
      }
    }
    return false;
  };
  for (const bool drops_image_word : {false, true}) {
    std::vector<int64_t> pairs = pair_by_name({images, drops_image_word}, {masks});
    if (pairs_two_files(pairs)) {
      return pairs;
    }
    const std::string suffix = mask_suffix(images, masks, drops_image_word);
    pairs = pair_by_name({images, drops_image_word}, {masks, false, suffix});
    if (pairs_two_files(pairs)) {
      return pairs;
    }
  }
  std::vector<int64_t> pairs = pair_by_name({images}, {masks});
  if (images.size() > 0 && std::ranges::max(pairs) < 0) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("no image has a mask of the same name, with or without a suffix: the "
                            "first image is {}, "
                            "and the first mask {}",
                            shown_path(images, 0),
                            masks.size() == 0 ? "is missing" : shown_path(masks, 0)));
  }
  return pairs;
}

std::vector<int64_t> positions_with_masks(const Images& images, std::span<const int64_t> pairs) {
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
