#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/portable/resize_taps.h"

// The weights of Pillow's filters.
namespace calotype::detail {
namespace {

constexpr double unit_weight = 1 << 22;

double sinc(double distance) {
  const double angle = std::numbers::pi * distance;
  return distance == 0 ? 1 : std::sin(angle) / angle;
}

double box(double distance) {
  return distance > -0.5 && distance <= 0.5 ? 1 : 0;
}

double triangle(double distance) {
  return std::max(1 - std::abs(distance), 0.0);
}

double hamming(double distance) {
  const double d = std::abs(distance);
  if (d == 0) {
    return 1;
  }
  return d < 1 ? sinc(d) * (0.54F + 0.46F * std::cos(std::numbers::pi * d)) : 0;
}

double bicubic(double distance) {
  return keys_cubic(distance, -0.5);
}

double lanczos3(double distance) {
  return distance >= -3 && distance < 3 ? sinc(distance) * sinc(distance / 3) : 0;
}

struct Kernel {
  double radius;
  double (*weight)(double);
};

Kernel kernel_of(Filter filter) {
  switch (filter) {
    case Filter::pil_bilinear:
      return {1, triangle};
    case Filter::pil_hamming:
      return {1, hamming};
    case Filter::pil_bicubic:
      return {2, bicubic};
    case Filter::pil_lanczos:
      return {3, lanczos3};
    default:
      return {0.5, box};
  }
}

}  // namespace

Taps pillow_nearest_taps(const AxisMap& map) {
  const double step = static_cast<double>(map.source) / map.scaled;
  Taps taps(map.count, 1);
  // Accumulated: the closed form picks other pixels for some sizes.
  double position = step / 2;
  for (int x = 0; x < map.first; ++x) {
    position += step;
  }
  for (int x = 0; x < map.count; ++x) {
    taps.first[x] = std::min(static_cast<int>(position), map.source - 1);
    taps.of(x)[0] = 1;
    position += step;
  }
  return taps;
}

Taps pillow_taps(Filter filter, const AxisMap& map) {
  if (map.source == map.scaled) {
    Taps unchanged = block_taps(map);
    std::ranges::fill(unchanged.weights, unit_weight);
    return unchanged;
  }
  const Kernel kernel = kernel_of(filter);
  const double step = map.step > 0 ? map.step : static_cast<double>(map.source) / map.scaled;
  const double stretch = std::max(step, 1.0);
  const double support = kernel.radius * stretch;
  const int window = 2 * static_cast<int>(std::ceil(support)) + 1;
  Taps taps(map.count, std::min(window, map.source));
  for (int x = 0; x < map.count; ++x) {
    const double centre = map.origin + (map.first + x + 0.5) * step;
    const auto unclipped = static_cast<int>(std::floor(centre - support + 0.5));
    // The window is cut at the image's edges, and what is left is normalised.
    const int begin = std::max(unclipped, 0);
    const int first = window > map.source ? 0 : unclipped;
    const auto unclipped_end = static_cast<int>(std::floor(centre + support + 0.5));
    const int end = std::min({unclipped_end, map.source, first + taps.count});
    double* weights = taps.of(x);
    double sum = 0;
    for (int j = begin; j < end; ++j) {
      weights[j - first] = kernel.weight((j - centre + 0.5) * (1 / stretch));
      sum += weights[j - first];
    }
    for (int j = begin; j < end && sum != 0; ++j) {
      const double scaled = weights[j - first] / sum * unit_weight;
      weights[j - first] = static_cast<int>(scaled < 0 ? scaled - 0.5 : scaled + 0.5);
    }
    taps.first[x] = first;
  }
  return taps;
}

}  // namespace calotype::detail
