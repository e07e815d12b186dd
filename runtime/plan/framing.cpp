#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "calotype/core/error.h"
#include "runtime/plan/recipes.h"

namespace calotype {
namespace {

struct Framing {
  detail::ResizeShape shape;
  /// The padding before the picture.
  int left = 0;
  int top = 0;
};

int64_t nearest_even(double value) {
  return static_cast<int64_t>(std::rint(value));
}

/// `picture` in proportion, to cover `box` or to fit in it. The free side is rounded, or cut down.
Size in_proportion(Size picture, Size box, bool covers, bool rounds) {
  const auto scale = [&](int64_t side, int64_t to, int64_t from) {
    return (side * to + (rounds ? from / 2 : 0)) / from;
  };
  const bool is_wider = picture.width * box.height > picture.height * box.width;
  return is_wider == covers ? Size{scale(picture.width, box.height, picture.height), box.height}
                            : Size{box.width, scale(picture.height, box.width, picture.width)};
}

template <typename Real>
std::pair<Real, Real> least_and_most_ratio(Size from, Size to) {
  return std::minmax({static_cast<Real>(to.width) / static_cast<Real>(from.width),
                      static_cast<Real>(to.height) / static_cast<Real>(from.height)});
}

Size times(Size picture, double ratio) {
  return {nearest_even(static_cast<double>(picture.width) * ratio),
          nearest_even(static_cast<double>(picture.height) * ratio)};
}

Size with_margin(const Recipe& recipe) {
  if (recipe.resize_to[0] > 0) {
    return {recipe.resize_to[0], recipe.resize_to[1]};
  }
  const auto widen = [&](int64_t side) {
    if (recipe.crop_pct > 0) {
      return static_cast<int64_t>(static_cast<double>(side) / recipe.crop_pct);
    }
    if (recipe.preset == Preset::timm) {
      return side * 8 / 7;
    }
    return recipe.preset == Preset::torchvision ? (side * 256 + 112) / 224 : side;
  };
  return {std::max<int64_t>(widen(recipe.width), 1), std::max<int64_t>(widen(recipe.height), 1)};
}

/// As timm's ResizeKeepRatio, which divides where others multiply.
Size keeping_ratio(Size picture, Size box, bool covers) {
  const auto [least, most] = least_and_most_ratio<double>(box, picture);
  const auto side = [ratio = covers ? least : most](int64_t length) {
    return std::max<int64_t>(nearest_even(static_cast<double>(length) / ratio), 1);
  };
  return {side(picture.width), side(picture.height)};
}

Size to_cover(Preset preset, Size picture, Size box) {
  if (preset == Preset::blob) {
    const Size scaled = times(picture, least_and_most_ratio<float>(picture, box).second);
    return {std::max(scaled.width, box.width), std::max(scaled.height, box.height)};
  }
  if (preset == Preset::timm && box.width != box.height) {
    return keeping_ratio(picture, box, true);
  }
  return in_proportion(picture, box, true, preset == Preset::none || preset == Preset::yolo);
}

Size to_fit(Preset preset, Size picture, Size box) {
  if (preset == Preset::blob) {
    const float ratio = least_and_most_ratio<float>(picture, box).first;
    return {static_cast<int64_t>(static_cast<float>(picture.width) * ratio),
            static_cast<int64_t>(static_cast<float>(picture.height) * ratio)};
  }
  if (preset == Preset::yolo) {
    return times(picture, least_and_most_ratio<double>(picture, box).first);
  }
  return in_proportion(picture, box, false, true);
}

Framing cropped(const Recipe& recipe, Size picture, Size box) {
  const Size covered = with_margin(recipe);
  const bool covers = recipe.crop_mode == CropMode::center;
  Size scaled = covered;
  if (recipe.crop_mode != CropMode::squash) {
    scaled =
        covers ? to_cover(recipe.preset, picture, covered) : keeping_ratio(picture, covered, false);
  }
  if (std::max(scaled.width, scaled.height) > max_image_side) {
    throw Error(ErrorCode::too_large,
                fmt::format("{}x{} is too thin to crop", picture.width, picture.height));
  }
  // blobFromImage resizes by its ratio, and not by that of the rounded sizes.
  const double step = covers && recipe.preset == Preset::blob && recipe.filter == Filter::linear
                          ? 1.0 / least_and_most_ratio<float>(picture, covered).second
                          : 0;
  const bool halves_to_even = recipe.preset == Preset::torchvision || recipe.preset == Preset::timm;
  const auto axis = [&](int64_t source, int64_t whole, int64_t wanted) {
    const int64_t slack = std::max<int64_t>(whole - wanted, 0);
    const int64_t first = halves_to_even ? nearest_even(static_cast<double>(slack) / 2) : slack / 2;
    return detail::AxisMap{static_cast<int>(source), static_cast<int>(whole),
                           static_cast<int>(first), static_cast<int>(whole - slack), step};
  };
  const detail::AxisMap x = axis(picture.width, scaled.width, box.width);
  const detail::AxisMap y = axis(picture.height, scaled.height, box.height);
  const int odd_pixel_before = recipe.preset == Preset::transformers ? 1 : 0;
  return {{x, y},
          (recipe.width - x.count + odd_pixel_before) / 2,
          (recipe.height - y.count + odd_pixel_before) / 2};
}

Framing fitted(const Recipe& recipe, int width, int height) {
  const Size box{recipe.width, recipe.height};
  const Size scaled = recipe.fit == Fit::pad ? to_fit(recipe.preset, {width, height}, box) : box;
  const int across = static_cast<int>(std::clamp<int64_t>(scaled.width, 1, box.width));
  const int down = static_cast<int>(std::clamp<int64_t>(scaled.height, 1, box.height));
  return {{width, height, across, down}, (recipe.width - across) / 2, (recipe.height - down) / 2};
}

Background background_of(const Recipe& recipe, uint16_t mask_label) {
  const auto [red, green, blue] =
      recipe.pad_color.value_or(std::array{recipe.pad_value, recipe.pad_value, recipe.pad_value});
  const auto level = [&, gray = (red + green + blue + 1) / 3](int color) {
    return static_cast<uint16_t>(recipe.channels() == 1 ? gray : color);
  };
  return {{level(red), level(green), level(blue)}, mask_label};
}

}  // namespace

void frame(Plan& plan, const Recipe& recipe, uint16_t mask_label) {
  const auto [shape, left, top] =
      recipe.fit == Fit::crop
          ? cropped(recipe, {plan.width(), plan.height()}, {recipe.width, recipe.height})
          : fitted(recipe, plan.width(), plan.height());
  plan.resize({shape, recipe.filter});
  plan.crop({{-left, -top, recipe.width, recipe.height}, background_of(recipe, mask_label)});
}

}  // namespace calotype
