#include "runtime/plan/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "calotype/core/error.h"

namespace calotype {
namespace {

Region within(const Region& outer, const Region& inner) {
  return {outer.left + inner.left, outer.top + inner.top, inner.width, inner.height};
}

}  // namespace

Plan::Plan(Size picture, int channels, std::shared_ptr<const OutputFormat> format)
    : source_{0, 0, static_cast<int>(picture.width), static_cast<int>(picture.height)},
      source_channels_(channels),
      width_(source_.width),
      height_(source_.height),
      channels_(channels),
      format_(std::move(format)) {}

void Plan::crop(const Crop& crop) {
  // Padding is the same from either side, so the flips can go on waiting.
  Region region = crop.region;
  region.left = flips_.mirror ? width_ - region.left - region.width : region.left;
  region.top = flips_.upside_down ? height_ - region.top - region.height : region.top;
  const bool is_inside = region.left >= 0 && region.top >= 0 &&
                         region.left + region.width <= width_ &&
                         region.top + region.height <= height_;
  if (!is_inside && crop.mode == PaddingMode::constant) {
    check_background(crop.background);
  }
  const bool is_whole = is_inside && region.width == width_ && region.height == height_;
  set_size(region.width, region.height);
  if (!is_whole && (!is_inside || !narrow_last_operation(region))) {
    operations_.emplace_back(Crop{region, crop.background, crop.mode});
  }
}

bool Plan::narrow_last_operation(const Region& region) {
  if (operations_.empty()) {
    source_ = within(source_, region);
  } else if (auto* crop = std::get_if<Crop>(&operations_.back())) {
    crop->region = within(crop->region, region);
  } else if (auto* rescale = std::get_if<Rescale>(&operations_.back())) {
    rescale->shape.x.first += region.left;
    rescale->shape.x.count = region.width;
    rescale->shape.y.first += region.top;
    rescale->shape.y.count = region.height;
  } else {
    return false;
  }
  return true;
}

void Plan::resize(Size size, Filter filter) {
  if (const auto [width, height] = std::pair(width_, height_); size != Size{width, height}) {
    set_size(size.width, size.height);
    resize({{width, height, width_, height_}, filter});
  }
}

void Plan::resize(const Rescale& rescale) {
  set_size(rescale.shape.x.count, rescale.shape.y.count);
  do_flips();
  operations_.emplace_back(rescale);
}

void Plan::warp(const Warp& warp) {
  check_background(warp.background);
  do_flips();
  operations_.emplace_back(warp);
}

void Plan::make_gray(int channels) {
  operations_.emplace_back(MakeGray{});
  channels_ = channels;
}

void Plan::compute(Adjustment adjustment, int channels) {
  do_flips();
  adjust(std::move(adjustment));
  channels_ = channels;
}

Dims Plan::shape() const {
  return format().layout == Layout::chw ? Dims{channels_, height_, width_}
                                        : Dims{height_, width_, channels_};
}

const Rescale* Plan::first_rescale() const {
  return operations_.empty() ? nullptr : std::get_if<Rescale>(operations_.data());
}

const OutputFormat& Plan::format() const {
  static const OutputFormat as_it_is({}, 1, Layout::hwc);
  return format_ ? *format_ : as_it_is;
}

Plan Plan::for_mask() const {
  static const auto wide =
      std::make_shared<const OutputFormat>(Normaliser{DType::u16}, 1, Layout::hwc);
  Plan mask({width_, height_}, 1);
  const auto labelled = [&](const Background& of_image) {
    mask.format_ = of_image.label > 255 ? wide : mask.format_;
    return Background{{of_image.label, of_image.label, of_image.label}};
  };
  mask.source_ = source_;
  mask.flips_ = flips_;
  for (const Operation& operation : operations_) {
    if (const auto* crop = std::get_if<Crop>(&operation)) {
      mask.operations_.emplace_back(Crop{crop->region, labelled(crop->background), crop->mode});
    } else if (const auto* rescale = std::get_if<Rescale>(&operation)) {
      // OpenCV's nearest lies half a pixel off every other filter.
      mask.operations_.emplace_back(Rescale{rescale->shape, rescale->filter == Filter::nearest
                                                                ? Filter::nearest
                                                                : Filter::pil_nearest});
    } else if (const auto* warp = std::get_if<Warp>(&operation)) {
      mask.operations_.emplace_back(
          Warp{warp->matrix, Sampling::nearest, labelled(warp->background)});
    } else if (std::holds_alternative<Flips>(operation)) {
      mask.operations_.push_back(operation);
    }
  }
  return mask;
}

int Plan::most_reduction() const {
  const auto& [x, y] = std::get<Rescale>(operations_.at(0)).shape;
  const int half_shrink = std::min(x.source / x.scaled, y.source / y.scaled) / 2;
  return static_cast<int>(std::bit_floor<unsigned>(std::clamp(half_shrink, 1, 8)));
}

void Plan::reduce_source(int factor, int orientation) {
  // The decoder's last sample is only partly picture. Mirroring makes it the first.
  const auto reduce = [factor](detail::AxisMap& map, bool mirrored) {
    const double extent = static_cast<double>(map.source) / factor;
    map.source = static_cast<int>(std::ceil(extent));
    map.step = extent / map.scaled;
    map.origin = mirrored ? map.source - extent : 0;
  };
  auto& [x, y] = std::get<Rescale>(operations_.at(0)).shape;
  reduce(x, reverses_columns(orientation));
  reduce(y, reverses_rows(orientation));
  source_ = {0, 0, x.source, y.source};
}

void Plan::do_flips() {
  if (flips_.mirror || flips_.upside_down) {
    operations_.emplace_back(std::exchange(flips_, {}));
  }
}

void Plan::set_size(int64_t width, int64_t height) {
  const bool is_empty = std::min(width, height) < 1;
  if (is_empty || std::max(width, height) > max_image_side ||
      width * height * channels_ * size_of(format().normaliser.samples) > max_image_bytes) {
    throw Error(ErrorCode::too_large,
                fmt::format("the transforms would turn {}x{} into {}x{}, which is {}", width_,
                            height_, width, height, is_empty ? "empty" : "too large"));
  }
  width_ = static_cast<int>(width);
  height_ = static_cast<int>(height);
}

void Plan::check_background(const Background& background) const {
  if (channels_ == 1 && !background.is_gray()) {
    detail::refuse("the fill is a colour, but the picture is gray");
  }
}

}  // namespace calotype
