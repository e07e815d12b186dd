#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <vector>

#include "calotype/ops/filter.h"
#include "runtime/portable/resize_shape.h"

// Each filter's taps along one axis. Every rounding here is part of the result:
// compile without fast math and without floating-point contraction.
namespace calotype::detail {

struct Taps {
  Taps(int outputs, int taps)
      : count(taps), first(outputs), weights(static_cast<size_t>(outputs) * taps) {}

  [[nodiscard]] int outputs() const { return static_cast<int>(first.size()); }
  double* of(int output) { return &weights[static_cast<size_t>(output) * count]; }
  [[nodiscard]] const double* of(int output) const {
    return &weights[static_cast<size_t>(output) * count];
  }

  int count;
  /// Never decreasing. Taps beyond either end of the source read its edge.
  std::vector<int> first;
  /// Whole numbers, already scaled, or fractions for the methods that sum floats.
  std::vector<double> weights;
};

enum class Axis { x, y };

/// std::floor() is a call where the CPU may lack an instruction for it.
inline int floor_of(double number) {
  const auto whole = static_cast<int>(number);
  return whole - (number < whole ? 1 : 0);
}

/// sin(pi * x) for x from -1 to 1, within 1e-15. The weights keep 24 bits of it at most. It takes a
/// fifth of std::sin()'s time, which would outlast a small resize.
inline double sin_pi(double x) {
  const double size = std::abs(x);
  const double angle = std::numbers::pi * std::min(size, 1 - size);
  static constexpr auto taylor_terms = [] {
    std::array<double, 10> terms = {1};
    for (size_t k = 1; k < terms.size(); ++k) {
      terms[k] = -terms[k - 1] / static_cast<double>(2 * k * (2 * k + 1));
    }
    return terms;
  }();
  double sum = taylor_terms.back();
  for (size_t k = taylor_terms.size() - 1; k > 0; --k) {
    sum = sum * (angle * angle) + taylor_terms[k - 1];
  }
  return std::copysign(sum * angle, x);
}

/// The cubic kernel of both libraries, which differ in `a`.
inline double keys_cubic(double distance, double a) {
  const double d = std::abs(distance);
  if (d < 1) {
    return ((a + 2) * d - (a + 3)) * d * d + 1;
  }
  return d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
}

Taps opencv_nearest_taps(const AxisMap& map);
/// 11-bit weights.
Taps opencv_linear_taps(const AxisMap& map, Axis axis);
/// 14-bit weights.
Taps opencv_cubic_taps(const AxisMap& map);
/// 11-bit weights.
Taps opencv_lanczos4_taps(const AxisMap& map);

/// The step if OpenCV takes that for a whole number, else 0.
int opencv_whole_factor(const AxisMap& map);
/// A weight of 1 for each sample of a block.
Taps block_taps(const AxisMap& map);
Taps opencv_area_shrinking_taps(const AxisMap& map);
/// 11-bit weights for the linear arithmetic, which OpenCV uses once either axis grows.
Taps opencv_area_growing_taps(const AxisMap& map, Axis axis);

/// For samples wider than a byte, where OpenCV does not round its weights. They sum to 1. With
/// `area` they are those for a growing picture.
Taps opencv_real_taps(Filter filter, const AxisMap& map);

Taps pillow_nearest_taps(const AxisMap& map);
/// 22-bit weights for the other five Pillow filters.
Taps pillow_taps(Filter filter, const AxisMap& map);
/// The same, not rounded, for samples wider than a byte. They sum to 1.
Taps pillow_real_taps(Filter filter, const AxisMap& map);

}  // namespace calotype::detail
