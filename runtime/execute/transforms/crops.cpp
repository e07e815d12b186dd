// The transforms that crop, pad, resize and flip.

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/error.h"
#include "runtime/execute/transforms/family.h"
#include "runtime/plan/recipes.h"

namespace calotype {
namespace {

bool is_side(int64_t side) {
  return side >= 1 && side <= max_image_side;
}

TransformStep resize_step(const Members& given, Chain& /*chain*/) {
  const Filter filter = given.filter();
  const int short_side = given.whole("short_side");
  const int max_size = given.whole("max_size");
  const bool by_side = given["size"] == Json{0, 0};
  require_that(!by_side || is_side(short_side) || (short_side == 0 && is_side(max_size)),
               "Resize's size must be from 1 to 16777216 a side");
  require_that(max_size == 0 || (by_side && max_size > short_side),
               "Resize's max_size must be larger than its size, which must be one number");
  if (!by_side) {
    return [filter, size = given.size()](const Draws& draws) { draws.plan.resize(size, filter); };
  }
  return [=](const Draws& draws) {
    Plan& plan = draws.plan;
    int64_t shorter = std::min(plan.width(), plan.height());
    int64_t longer = std::max(plan.width(), plan.height());
    if (short_side > 0) {
      longer = short_side * longer / shorter;
      shorter = short_side;
    }
    if (max_size > 0 && (longer > max_size || short_side == 0)) {
      shorter = max_size * shorter / longer;
      longer = max_size;
    }
    plan.resize(plan.width() <= plan.height() ? Size{shorter, longer} : Size{longer, shorter},
                filter);
  };
}

// NOLINTNEXTLINE(misc-const-correctness): the table fixes its type
TransformStep letterbox_step(const Members& given, Chain& chain) {
  const int most = chain.knows_depth && chain.normaliser.samples == DType::u8 ? 255 : 65535;
  const auto is_level = [most](double level) { return level >= 0 && level <= most; };
  require_that(std::ranges::all_of(given.get<std::array<double, 3>>("pad_value"), is_level),
               fmt::format("Letterbox's pad_value must be from 0 to {}", most));
  require_that(given.whole("mask_fill") >= 0 && given.whole("mask_fill") <= 65535,
               "Letterbox's mask_fill must be from 0 to 65535");
  const Size size = given.size();
  const Recipe recipe{.width = static_cast<int>(size.width),
                      .height = static_cast<int>(size.height),
                      .filter = given.filter(),
                      .color = Color::rgb,
                      .fit = Fit::pad,
                      .pad_color = given.get<std::array<int, 3>>("pad_value")};
  return [recipe, label = given.get<uint16_t>("mask_fill")](const Draws& draws) {
    frame(draws.plan, recipe, label);
  };
}

TransformStep center_crop_step(const Members& given, Chain& chain) {
  // Padding with black is the same before and after the table, while black is 0.
  chain.block_if_on_floats(chain.is_normalized);
  return [size = given.size()](const Draws& draws) {
    const auto start = [](int have, int wanted) {
      return have < wanted ? -((wanted - have) / 2) : rounded((have - wanted) / 2.0);
    };
    const auto width = static_cast<int>(size.width);
    const auto height = static_cast<int>(size.height);
    Plan& plan = draws.plan;
    plan.crop({{start(plan.width(), width), start(plan.height(), height), width, height}});
  };
}

Region draw_box(const Range& scale, const Range& ratio, Draws& draws) {
  const int all_across = draws.plan.width();
  const int all_down = draws.plan.height();
  for (int attempt = 0; attempt < box_tries; ++attempt) {
    const auto [width, height] = draws.sides(scale, ratio);
    if (width > 0 && width <= all_across && height > 0 && height <= all_down) {
      return draws.place(width, height);
    }
  }
  const double own = 1.0 * all_across / all_down;
  const int width = own > ratio.high ? std::max(rounded(all_down * ratio.high), 1) : all_across;
  const int height = own < ratio.low ? std::max(rounded(all_across / ratio.low), 1) : all_down;
  const Region middle{(all_across - width) / 2, (all_down - height) / 2, width, height};
  draws.note_box(middle);
  return middle;
}

TransformStep resized_crop_step(const Members& given, Chain& /*chain*/) {
  return [size = given.size(), scale = given.range("scale", 0, 1e6),
          ratio = given.range("ratio", 1e-6, 1e6), filter = given.filter()](Draws& draws) {
    draws.plan.crop({draw_box(scale, ratio, draws)});
    draws.plan.resize(size, filter);
  };
}

/// What Pad and RandomCrop share.
struct Margins {
  Margins(const Members& given, Chain& chain)
      : background(given.background(chain.normaliser.samples)),
        mode(static_cast<PaddingMode>(given.whole("padding_mode"))) {
    const auto wide = given.get<std::array<int64_t, 4>>("padding");
    require_that(std::ranges::all_of(wide, [](int64_t side) { return side == 0 || is_side(side); }),
                 "the padding must be from 0 to 16777216");
    std::ranges::copy(wide, sides.begin());
    chain.block_if_on_floats(chain.is_normalized || background.color != Background().color);
  }

  void add(Plan& plan, const std::array<int, 4>& widths) const {
    const auto [left, top, right, bottom] = widths;
    plan.crop({{-left, -top, plan.width() + left + right, plan.height() + top + bottom},
               background,
               mode});
  }

  std::array<int, 4> sides{};
  Background background;
  PaddingMode mode;
};

TransformStep pad_step(const Members& given, Chain& chain) {
  return [margins = Margins(given, chain)](const Draws& draws) {
    margins.add(draws.plan, margins.sides);
  };
}

TransformStep random_crop_step(const Members& given, Chain& chain) {
  return [size = given.size(), margins = Margins(given, chain), is_v1 = given.is_v1(),
          pads_if_needed = given.get<bool>("pad_if_needed")](Draws& draws) {
    Plan& plan = draws.plan;
    const auto width = static_cast<int>(size.width);
    const auto height = static_cast<int>(size.height);
    const auto [left, top, right, bottom] = margins.sides;
    const int across = std::max(width - (plan.width() + left + right), 0);
    const int down = std::max(height - (plan.height() + top + bottom), 0);
    if ((across > 0 || down > 0) && !pads_if_needed) {
      detail::refuse(fmt::format(
          "{}x{} is smaller than RandomCrop's {}x{}; set pad_if_needed, or resize before the crop",
          plan.width(), plan.height(), width, height));
    }
    // v1 pads the padded picture again, which matters where the padding reflects.
    if (is_v1) {
      margins.add(plan, margins.sides);
      margins.add(plan, {across, down, across, down});
    } else {
      margins.add(plan, {left + across, top + down, right + across, bottom + down});
    }
    plan.crop({draws.place(width, height)});
  };
}

template <void (Plan::*flip)()>
TransformStep flip_step(const Members& given, Chain& /*chain*/) {
  return [p = given.probability()](Draws& draws) {
    if (draws.toss(p)) {
      (draws.plan.*flip)();
    }
  };
}

}  // namespace

Family crop_transforms() {
  static constexpr auto kinds = std::to_array<TransformKind>({
      {"Resize", moves_pixels | computes_pixels | is_fixed, resize_step},
      {"Letterbox", moves_pixels | computes_pixels | is_fixed, letterbox_step},
      {"RandomResizedCrop", moves_pixels | computes_pixels, resized_crop_step},
      {"CenterCrop", moves_pixels | is_fixed, center_crop_step},
      {"Pad", moves_pixels | is_fixed, pad_step},
      {"RandomCrop", moves_pixels, random_crop_step},
      {"RandomHorizontalFlip", moves_pixels, flip_step<&Plan::mirror>},
      {"RandomVerticalFlip", moves_pixels, flip_step<&Plan::turn_upside_down>},
  });
  return kinds;
}

}  // namespace calotype
