#include "runtime/augment/drawing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "calotype/core/error.h"
#include "runtime/augment/auto_augment.h"
#include "runtime/augment/values.h"

namespace calotype::augment {
namespace {

using namespace transforms;

constexpr int box_tries = 10;

/// Halves go to the even number, as in Python.
int rounded(double value) {
  return static_cast<int>(std::nearbyint(std::min(value, 1e9)));
}

double draw_from(const Range& range, Chance& chance) {
  return chance.between(static_cast<float>(range.low), static_cast<float>(range.high));
}

/// Two sides with a random area, whose quotient is a random ratio.
std::pair<int, int> draw_sides(Drawing& drawing, const Range& scale, const Range& ratio) {
  const double area =
      1.0 * drawing.plan.width() * drawing.plan.height() * draw_from(scale, drawing.chance);
  const double aspect =
      std::exp(draw_from({std::log(ratio.low), std::log(ratio.high)}, drawing.chance));
  return {rounded(std::sqrt(area * aspect)), rounded(std::sqrt(area / aspect))};
}

Region draw_place(Drawing& drawing, int width, int height) {
  const auto top = static_cast<int>(drawing.chance.below(drawing.plan.height() - height + 1));
  const auto left = static_cast<int>(drawing.chance.below(drawing.plan.width() - width + 1));
  return {left, top, width, height};
}

void note_box(const Drawing& drawing, const Region& box) {
  drawing.note("top", box.top);
  drawing.note("left", box.left);
  drawing.note("height", box.height);
  drawing.note("width", box.width);
}

bool toss(Drawing& drawing, double p) {
  const bool applied = drawing.chance.toss(p);
  drawing.note("applied", applied);
  return applied;
}

void draw_step(const Resize& step, const Drawing& drawing) {
  Plan& plan = drawing.plan;
  if (step.size != Size()) {
    plan.resize(step.size, step.filter);
    return;
  }
  int64_t short_side = std::min(plan.width(), plan.height());
  int64_t long_side = std::max(plan.width(), plan.height());
  if (step.short_side > 0) {
    long_side = step.short_side * long_side / short_side;
    short_side = step.short_side;
  }
  if (step.max_size > 0 && (long_side > step.max_size || step.short_side == 0)) {
    short_side = step.max_size * short_side / long_side;
    long_side = step.max_size;
  }
  const bool is_upright = plan.width() <= plan.height();
  plan.resize(is_upright ? Size{short_side, long_side} : Size{long_side, short_side}, step.filter);
}

void draw_step(const CenterCrop& step, const Drawing& drawing) {
  const auto start = [](int have, int wanted) {
    return have < wanted ? -((wanted - have) / 2) : rounded((have - wanted) / 2.0);
  };
  const auto width = static_cast<int>(step.size.width);
  const auto height = static_cast<int>(step.size.height);
  Plan& plan = drawing.plan;
  plan.cut({start(plan.width(), width), start(plan.height(), height), width, height});
}

Region draw_box(const RandomResizedCrop& step, Drawing& drawing) {
  const int all_across = drawing.plan.width();
  const int all_down = drawing.plan.height();
  for (int attempt = 0; attempt < box_tries; ++attempt) {
    const auto [width, height] = draw_sides(drawing, step.scale, step.ratio);
    if (width > 0 && width <= all_across && height > 0 && height <= all_down) {
      return draw_place(drawing, width, height);
    }
  }
  const double ratio = 1.0 * all_across / all_down;
  const int width =
      ratio > step.ratio.high ? std::max(rounded(all_down * step.ratio.high), 1) : all_across;
  const int height =
      ratio < step.ratio.low ? std::max(rounded(all_across / step.ratio.low), 1) : all_down;
  return {(all_across - width) / 2, (all_down - height) / 2, width, height};
}

void draw_step(const RandomResizedCrop& step, Drawing& drawing) {
  const Region box = draw_box(step, drawing);
  note_box(drawing, box);
  drawing.plan.cut(box);
  drawing.plan.resize(step.size, step.filter);
}

void draw_step(const RandomCrop& step, Drawing& drawing) {
  Plan& plan = drawing.plan;
  const auto pad = [&](int left, int top, int right, int bottom) {
    plan.cut({-left, -top, plan.width() + left + right, plan.height() + top + bottom},
             step.padding_mode, step.fill, step.mask_fill);
  };
  const auto width = static_cast<int>(step.size.width);
  const auto height = static_cast<int>(step.size.height);
  const auto [left, top, right, bottom] = step.padding;
  const int across = std::max(width - (plan.width() + left + right), 0);
  const int down = std::max(height - (plan.height() + top + bottom), 0);
  if ((across > 0 || down > 0) && !step.pad_if_needed) {
    detail::refuse(
        fmt::format("{}x{} is smaller than RandomCrop's {}x{}; set pad_if_needed, or "
                    "resize before the crop",
                    plan.width(), plan.height(), width, height));
  }
  // v1 pads the padded picture again, which matters where the padding reflects.
  if (step.version == Version::v1) {
    pad(left, top, right, bottom);
    pad(across, down, across, down);
  } else {
    pad(left + across, top + down, right + across, bottom + down);
  }
  const Region box = draw_place(drawing, width, height);
  note_box(drawing, box);
  plan.cut(box);
}

void draw_step(const RandomHorizontalFlip& step, Drawing& drawing) {
  if (toss(drawing, step.p)) {
    drawing.plan.mirror();
  }
}

void draw_step(const RandomVerticalFlip& step, Drawing& drawing) {
  if (toss(drawing, step.p)) {
    drawing.plan.turn_upside_down();
  }
}

void draw_step(const Grayscale& step, const Drawing& drawing) {
  drawing.plan.make_gray(step.channels);
}

void draw_step(const RandomGrayscale& step, Drawing& drawing) {
  if (toss(drawing, step.p)) {
    drawing.plan.make_gray(drawing.plan.channels());
  }
}

void draw_step(const ColorJitter& step, Drawing& drawing) {
  using Kind = Tint::Kind;
  constexpr std::array kinds = {Kind::brightness, Kind::contrast, Kind::saturation, Kind::hue};
  constexpr std::array names = {"brightness", "contrast", "saturation", "hue"};
  const std::array ranges = {step.brightness, step.contrast, step.saturation, step.hue};
  std::array<size_t, 4> order = {0, 1, 2, 3};
  drawing.chance.shuffle(order);
  drawing.note("order", order);
  std::array<double, 4> amounts{};
  for (size_t k = 0; k < ranges.size(); ++k) {
    const std::optional<Range>& range = ranges[k];
    amounts[k] = range ? draw_from(*range, drawing.chance) : 0;
    drawing.note(names[k], range ? Json(amounts[k]) : Json());
  }
  for (const size_t k : order) {
    if (ranges[k]) {
      drawing.plan.tint(kinds[k], amounts[k]);
    }
  }
}

void draw_step(const RandomErasing& step, Drawing& drawing) {
  Plan& plan = drawing.plan;
  if (!toss(drawing, step.p)) {
    return;
  }
  for (int attempt = 0; attempt < box_tries; ++attempt) {
    const auto [height, width] = draw_sides(drawing, step.scale, step.ratio);
    if (height < plan.height() && width < plan.width()) {
      const Region box = draw_place(drawing, width, height);
      note_box(drawing, box);
      plan.erase({box, step.value, drawing.chance.bits(), drawing.values_done});
      return;
    }
  }
  drawing.note("applied", false);
}

void draw_step(const RandomApply& step, Drawing& drawing) {
  if (!toss(drawing, step.p)) {
    return;
  }
  Json records = Json::array();
  for (const Transform& inner : step.transforms) {
    Json record = Json::object();
    Drawing nested{drawing.plan, Chance(drawing.chance.bits()), drawing.values_done,
                   drawing.record == nullptr ? nullptr : &record};
    draw(inner, nested);
    records.push_back(std::move(record));
  }
  drawing.note("transforms", records);
}

}  // namespace

void draw(const Transform& transform, Drawing& drawing) {
  std::visit(
      [&]<typename Step>(const Step& step) {
        if constexpr (std::same_as<Step, RandAugment> || std::same_as<Step, TrivialAugmentWide>) {
          draw_operations(step, drawing);
        } else if constexpr (!changes_only_values<Step>) {
          draw_step(step, drawing);
        }
      },
      transform.step);
}

}  // namespace calotype::augment
