#include "runtime/augment/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/error.h"

namespace calotype::augment {
namespace {

Region within(const Region& outer, const Region& inner) {
  return {outer.left + inner.left, outer.top + inner.top, inner.width, inner.height};
}

}  // namespace

Plan::Plan(Size picture, int channels)
    : source_{0, 0, static_cast<int>(picture.width), static_cast<int>(picture.height)},
      width_(source_.width),
      height_(source_.height),
      channels_(channels) {}

void Plan::cut(const Region& region, PaddingMode mode, const Fill& fill, uint8_t mask_fill) {
  // Padding is the same from either side, so the flips can go on waiting.
  Region stored = region;
  stored.left = flips_.mirror ? width_ - region.left - region.width : region.left;
  stored.top = flips_.upside_down ? height_ - region.top - region.height : region.top;
  const bool is_inside = stored.left >= 0 && stored.top >= 0 &&
                         stored.left + stored.width <= width_ &&
                         stored.top + stored.height <= height_;
  if (!is_inside && mode == PaddingMode::constant) {
    check_fill(fill);
  }
  if (!is_inside || !narrow_last_operation(stored)) {
    operations_.emplace_back(Window{stored, mode, fill, mask_fill});
  }
  set_size(region.width, region.height);
}

bool Plan::narrow_last_operation(const Region& region) {
  if (operations_.empty()) {
    source_ = within(source_, region);
  } else if (auto* window = std::get_if<Window>(&operations_.back())) {
    window->region = within(window->region, region);
  } else if (auto* scale = std::get_if<Scale>(&operations_.back())) {
    scale->shape.x.first += region.left;
    scale->shape.x.count = region.width;
    scale->shape.y.first += region.top;
    scale->shape.y.count = region.height;
  } else {
    return false;
  }
  return true;
}

void Plan::resize(Size size, Filter filter) {
  if (size != Size{width_, height_}) {
    const Size from{width_, height_};
    set_size(size.width, size.height);
    do_flips();
    operations_.emplace_back(Scale{
        {static_cast<int>(from.width), static_cast<int>(from.height), width_, height_}, filter});
  }
}

void Plan::warp(const Warp& warp) {
  check_fill(warp.fill);
  do_flips();
  operations_.emplace_back(warp);
}

void Plan::tint(Tint::Kind kind, double amount) {
  operations_.emplace_back(Tint{kind, amount});
}

void Plan::make_gray(int channels) {
  tint(Tint::Kind::gray);
  channels_ = channels;
}

void Plan::do_flips() {
  if (flips_.mirror || flips_.upside_down) {
    operations_.emplace_back(std::exchange(flips_, {}));
  }
}

void Plan::set_size(int64_t width, int64_t height) {
  if (std::min(width, height) < 1 || std::max(width, height) > max_image_side ||
      width * height > max_image_bytes / 4) {
    throw Error(ErrorCode::too_large,
                fmt::format("the transforms would turn {}x{} into {}x{}, which is {}", width_,
                            height_, width, height, width * height == 0 ? "empty" : "too large"));
  }
  width_ = static_cast<int>(width);
  height_ = static_cast<int>(height);
}

void Plan::check_fill(const Fill& fill) const {
  if (channels_ == 1 && (fill[0] != fill[1] || fill[0] != fill[2])) {
    detail::refuse("the fill is a colour, but the picture is gray");
  }
}

}  // namespace calotype::augment
