#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

#include "runtime/portable/resize_taps.h"

// The weights of Pillow's filters.
namespace calotype::detail {
namespace {

constexpr double unit_weight = 1 << 22;

double box(double distance) {
  return distance > -0.5 && distance <= 0.5 ? 1 : 0;
}

double triangle(double distance) {
  return std::max(1 - std::abs(distance), 0.0);
}

/// Keeps a distance off 0, where a sinc is 0 / 0, and within `radius`, where the kernel ends at 0.
double within(double distance, double radius) {
  return std::min(std::max(std::abs(distance), 1e-30), radius);
}

double hamming(double distance) {
  const double d = within(distance, 1);
  return sin_pi(d) / (std::numbers::pi * d) * (0.54F + 0.46F * sin_pi(0.5 - d));
}

double bicubic(double distance) {
  return keys_cubic(distance, -0.5);
}

double lanczos3(double distance) {
  const double d = within(distance, 3);
  const double third = sin_pi(d * (1.0 / 3));
  const double angle = std::numbers::pi * d;
  // The sine of three times an angle follows from the angle's own.
  return (3 - 4 * third * third) * third * third * 3 / (angle * angle);
}

/// A loop for each kernel, which the compiler can turn into vectors.
template <double (*Weight)(double)>
void weigh_all(std::vector<double>& distances) {
  std::ranges::transform(distances, distances.begin(), [](double each) { return Weight(each); });
}

struct Kernel {
  double radius;
  void (*weigh)(std::vector<double>&);
};

Kernel kernel_of(Filter filter) {
  switch (filter) {
    case Filter::pil_bilinear:
      return {1, weigh_all<triangle>};
    case Filter::pil_hamming:
      return {1, weigh_all<hamming>};
    case Filter::pil_bicubic:
      return {2, weigh_all<bicubic>};
    case Filter::pil_lanczos:
      return {3, weigh_all<lanczos3>};
    default:
      return {0.5, weigh_all<box>};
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

Taps pillow_real_taps(Filter filter, const AxisMap& map) {
  if (map.source == map.scaled) {
    return block_taps(map);
  }
  const Kernel kernel = kernel_of(filter);
  const double step = map.step > 0 ? map.step : static_cast<double>(map.source) / map.scaled;
  const double stretch = std::max(step, 1.0);
  const double support = kernel.radius * stretch;
  const int window = static_cast<int>(2 * support + 1e-6) + 1;
  Taps taps(map.count, std::min(window, map.source));
  // Each tap first holds its distance. One that is left out lies beyond the kernel's end.
  std::ranges::fill(taps.weights, kernel.radius + 1);
  const double per_sample = 1 / stretch;
  for (int x = 0; x < map.count; ++x) {
    const double centre = map.origin + (map.first + x + 0.5) * step;
    const int unclipped = floor_of(centre - support + 0.5);
    // The window is cut at the image's edges, and what is left is normalised.
    const int first = taps.first[x] = window > map.source ? 0 : unclipped;
    const int end = std::min({floor_of(centre + support + 0.5), map.source, first + taps.count});
    double* distances = taps.of(x);
    for (int j = std::max(unclipped, 0); j < end; ++j) {
      distances[j - first] = (j - centre + 0.5) * per_sample;
    }
  }
  kernel.weigh(taps.weights);
  for (int x = 0; x < map.count; ++x) {
    const std::span weights(taps.of(x), taps.count);
    if (const double sum = std::accumulate(weights.begin(), weights.end(), 0.0); sum != 0) {
      std::ranges::transform(weights, weights.begin(), [sum](double each) { return each / sum; });
    }
  }
  return taps;
}

Taps pillow_taps(Filter filter, const AxisMap& map) {
  Taps taps = pillow_real_taps(filter, map);
  for (double& weight : taps.weights) {
    weight = static_cast<int>(weight * unit_weight + std::copysign(0.5, weight));
  }
  return taps;
}

}  // namespace calotype::detail
