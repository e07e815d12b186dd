#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "runtime/portable/resize_taps.h"

// The weights of OpenCV's filters.
namespace calotype::detail {
namespace {

/// Not always the same double as source / scaled.
double step_of(const AxisMap& map) {
  return map.step > 0 ? map.step : 1.0 / (static_cast<double>(map.scaled) / map.source);
}

struct Position {
  int index;
  float fraction;
};

Position centre_of(int x, double step) {
  const auto position = static_cast<float>((x + 0.5) * step - 0.5);
  const int index = floor_of(position);
  return {index, position - static_cast<float>(index)};
}

Position growing_area_position(int x, const AxisMap& map) {
  const double ratio = static_cast<double>(map.scaled) / map.source;
  const auto index = static_cast<int>(x * step_of(map));
  const auto spill = static_cast<float>((x + 1) - (index + 1) * ratio);
  return {index, spill <= 0 ? 0.0F : spill - static_cast<float>(floor_of(spill))};
}

/// As std::rint(), for a small number: the sum has no bits left for a fraction.
double nearest_whole(double number) {
  constexpr double large = 0x1.8p52;
  return FLT_EVAL_METHOD == 0 ? number + large - large : std::rint(number);
}

double to_11_bits(float weight) {
  return nearest_whole(weight * 2048.0F);
}

template <typename PositionOf>
Taps two_taps(const AxisMap& map, Axis axis, PositionOf position_of) {
  Taps taps(map.count, 2);
  for (int x = 0; x < map.count; ++x) {
    Position at = position_of(map.first + x);
    if (axis == Axis::x && (at.index < 0 || at.index >= map.source - 1)) {
      at = {std::clamp(at.index, 0, map.source - 1), 0.0F};
    }
    taps.first[x] = at.index;
    taps.of(x)[0] = to_11_bits(1.0F - at.fraction);
    taps.of(x)[1] = to_11_bits(at.fraction);
  }
  return taps;
}

std::array<float, 8> lanczos4_weights(float fraction) {
  std::array<float, 8> weights{};
  std::array<float, 8> distances{};
  for (int k = 0; k < 8; ++k) {
    distances[k] = (fraction + 3.0F) - static_cast<float>(k);
  }
  for (int k = 0; k < 8; ++k) {
    const double angle = std::numbers::pi * distances[k] / 4;
    weights[k] = static_cast<float>(sin_pi(distances[k] / 4.0) / (angle * angle));
  }
  float sum = 0;
  for (int k = 0; k < 8; ++k) {
    // sin(pi * distance) differs between the taps only in sign, so normalising cancels it.
    const float signed_weight = k % 2 == 0 ? -weights[k] : weights[k];
    weights[k] = std::abs(distances[k]) < 1e-6F ? 1e30F : signed_weight;
    sum += weights[k];
  }
  const float inverse = 1.0F / sum;
  for (float& weight : weights) {
    weight *= inverse;
  }
  return weights;
}

}  // namespace

Taps opencv_nearest_taps(const AxisMap& map) {
  const double step = step_of(map);
  Taps taps(map.count, 1);
  for (int x = 0; x < map.count; ++x) {
    taps.first[x] = std::min(static_cast<int>((map.first + x) * step), map.source - 1);
    taps.of(x)[0] = 1;
  }
  return taps;
}

Taps opencv_linear_taps(const AxisMap& map, Axis axis) {
  const double step = step_of(map);
  return two_taps(map, axis, [&](int x) { return centre_of(x, step); });
}

// OpenCV has two cubics: 11-bit weights, and unquantised ones where it is built with Intel IPP,
// as its x86 wheels are. These weights are close to the second and within 1 of both.
Taps opencv_cubic_taps(const AxisMap& map) {
  const double step = step_of(map);
  Taps taps(map.count, 4);
  for (int x = 0; x < map.count; ++x) {
    const Position at = centre_of(map.first + x, step);
    taps.first[x] = at.index - 1;
    // Rounding the running sum keeps the total at exactly 2^14, so flat areas stay flat.
    double sum = 0;
    double rounded_sum = 0;
    for (int k = 0; k < 4; ++k) {
      sum += keys_cubic(static_cast<double>(at.fraction) + 1 - k, -0.75);
      taps.of(x)[k] = nearest_whole(sum * 16384) - rounded_sum;
      rounded_sum += taps.of(x)[k];
    }
  }
  return taps;
}

Taps opencv_lanczos4_taps(const AxisMap& map) {
  const double step = step_of(map);
  Taps taps(map.count, 8);
  for (int x = 0; x < map.count; ++x) {
    const Position at = centre_of(map.first + x, step);
    taps.first[x] = at.index - 3;
    std::ranges::transform(lanczos4_weights(at.fraction), taps.of(x), to_11_bits);
  }
  return taps;
}

int opencv_whole_factor(const AxisMap& map) {
  const double step = step_of(map);
  const double whole = std::rint(step);
  return map.step == 0 && std::abs(step - whole) < DBL_EPSILON ? static_cast<int>(whole) : 0;
}

Taps block_taps(const AxisMap& map) {
  const int factor = map.source / map.scaled;
  Taps taps(map.count, factor);
  std::ranges::fill(taps.weights, 1);
  for (int x = 0; x < map.count; ++x) {
    taps.first[x] = (map.first + x) * factor;
  }
  return taps;
}

Taps opencv_area_shrinking_taps(const AxisMap& map) {
  constexpr double least_overlap = 1e-3;
  const double step = step_of(map);
  Taps taps(map.count, static_cast<int>(step) + 2);
  for (int x = 0; x < map.count; ++x) {
    const double begin = map.origin + (map.first + x) * step;
    const double end = begin + step;
    const double cell = std::min(step, map.source - begin);
    taps.first[x] = static_cast<int>(begin);
    for (int k = 0; k < taps.count && taps.first[x] + k < map.source; ++k) {
      const double left = taps.first[x] + k;
      const double overlap = std::min(left + 1, end) - std::max(left, begin);
      if (overlap > least_overlap) {
        taps.of(x)[k] = static_cast<float>(overlap / cell);
      }
    }
  }
  return taps;
}

Taps opencv_area_growing_taps(const AxisMap& map, Axis axis) {
  return two_taps(map, axis, [&](int x) { return growing_area_position(x, map); });
}

Taps opencv_real_taps(Filter filter, const AxisMap& map) {
  const int wide_count = filter == Filter::cubic ? 4 : 8;
  Taps taps(map.count, filter == Filter::linear || filter == Filter::area ? 2 : wide_count);
  for (int x = 0; x < map.count; ++x) {
    const Position at = filter == Filter::area ? growing_area_position(map.first + x, map)
                                               : centre_of(map.first + x, step_of(map));
    taps.first[x] = at.index + 1 - taps.count / 2;
    if (filter == Filter::lanczos4) {
      std::ranges::copy(lanczos4_weights(at.fraction), taps.of(x));
    } else if (filter == Filter::cubic) {
      for (int k = 0; k < 4; ++k) {
        taps.of(x)[k] = keys_cubic(static_cast<double>(at.fraction) + 1 - k, -0.75);
      }
    } else {
      taps.of(x)[0] = 1.0F - at.fraction;
      taps.of(x)[1] = at.fraction;
    }
  }
  return taps;
}

}  // namespace calotype::detail
