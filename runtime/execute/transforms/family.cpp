#include "runtime/execute/transforms/family.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "calotype/core/error.h"
#include "runtime/plan/option_values.h"

namespace calotype {

void require_that(bool holds, std::string_view rule) {
  if (!holds) {
    detail::refuse(std::string(rule));
  }
}

int Members::whole(const char* name) const {
  if (!(*this)[name].is_number_integer()) {
    detail::refuse(fmt::format("{} must be a whole number", name));
  }
  return static_cast<int>(std::clamp<int64_t>(get<int64_t>(name), INT32_MIN, INT32_MAX));
}

Size Members::size() const {
  const auto [width, height] = get<std::array<int64_t, 2>>("size");
  if (std::min(width, height) < 1 || std::max(width, height) > max_image_side) {
    detail::refuse(
        fmt::format("{}'s size must be from 1 to 16777216 a side", get<std::string>("kind")));
  }
  return {width, height};
}

double Members::probability() const {
  const auto p = get<double>("p");
  require_that(p >= 0 && p <= 1, "p must be from 0 to 1");
  return p;
}

Range Members::range(const char* name, double least, double most) const {
  const auto ends = get<std::vector<double>>(name);
  if (const bool holds =
          ends.size() == 2 && least <= ends[0] && ends[0] <= ends[1] && ends[1] <= most;
      !holds) {
    detail::refuse(fmt::format("{} must be (low, high) within {:g} and {:g}, not ({})", name, least,
                               most, fmt::join(ends, ", ")));
  }
  return {ends[0], ends[1]};
}

Filter Members::filter() const {
  return parse_filter(get<std::string>("filter"));
}

Background Members::background(DType samples) const {
  Background background{get<std::array<uint16_t, 3>>("fill"), get<uint16_t>("mask_fill")};
  for (uint16_t& level : background.color) {
    level *= samples == DType::u16 ? 257 : 1;
  }
  return background;
}

void Chain::block_if_on_floats(bool matters) {
  block_if(matters && has_floats(), "it works on floats; put it before ToTensor");
}

bool Draws::toss(double p) {
  const bool applied = random.toss(p);
  note("applied", applied);
  return applied;
}

Region Draws::place(int width, int height) {
  const auto top = static_cast<int>(random.below(plan.height() - height + 1));
  const auto left = static_cast<int>(random.below(plan.width() - width + 1));
  note_box({left, top, width, height});
  return {left, top, width, height};
}

void Draws::note_box(const Region& box) const {
  note("top", box.top);
  note("left", box.left);
  note("height", box.height);
  note("width", box.width);
}

std::pair<int, int> Draws::sides(const Range& scale, const Range& ratio) {
  const double area = 1.0 * plan.width() * plan.height() * number(scale);
  const double aspect = std::exp(number({std::log(ratio.low), std::log(ratio.high)}));
  return {rounded(std::sqrt(area * aspect)), rounded(std::sqrt(area / aspect))};
}

int rounded(double value) {
  return static_cast<int>(std::nearbyint(std::min(value, 1e9)));
}

}  // namespace calotype
