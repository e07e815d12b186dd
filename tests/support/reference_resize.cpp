#include "tests/support/reference_resize.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

namespace calotype::test {
namespace {

using std::numbers::pi;

struct Tap {
  int index;
  double weight;
};
using Window = std::vector<Tap>;
/// Output sample x of m, from n.
using WindowOf = std::function<Window(int x, int n, int m, bool horizontal)>;
using Line = std::vector<double>;
/// Reduces the samples under a window to one.
using Combine = std::function<double(const Line& samples, const Window& window)>;
using Grid = std::vector<Line>;

/// Filters each line, and returns the result transposed, ready for the other axis.
Grid pass(const Grid& lines, int m, bool horizontal, const WindowOf& window_of,
          const Combine& combine) {
  const auto n = static_cast<int>(lines.front().size());
  Grid result(m);
  Line samples;
  for (int x = 0; x < m; ++x) {
    const Window window = window_of(x, n, m, horizontal);
    for (const Line& line : lines) {
      samples.clear();
      for (const Tap& tap : window) {
        samples.push_back(line[std::clamp(tap.index, 0, n - 1)]);
      }
      result[x].push_back(combine(samples, window));
    }
  }
  return result;
}

double dot(const Line& samples, const Window& window) {
  double sum = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    sum += samples[i] * window[i].weight;
  }
  return sum;
}

double float_dot(const Line& samples, const Window& window) {
  float sum = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    sum += static_cast<float>(samples[i]) * static_cast<float>(window[i].weight);
  }
  return sum;
}

Combine dot_rounding_off(int bits) {
  return [bits](const Line& samples, const Window& window) {
    return std::floor(std::ldexp(dot(samples, window), -bits) + 0.5);
  };
}

double truncating_pair(const Line& samples, const Window& window) {
  int sum = 2;
  for (size_t i = 0; i < 2; ++i) {
    sum += (static_cast<int>(samples[i]) >> 4) * static_cast<int>(window[i].weight) >> 16;
  }
  return sum >> 2;
}

double scale(int n, int m) {
  return 1 / (static_cast<double>(m) / n);
}

std::pair<int, float> position(int x, int n, int m) {
  const auto p = static_cast<float>((x + 0.5) * scale(n, m) - 0.5);
  return {static_cast<int>(std::floor(p)), p - std::floor(p)};
}

Window pair_at(int i, float t, int n, bool horizontal) {
  if (horizontal && (i < 0 || i >= n - 1)) {
    t = 0;
  }
  return {{i, std::nearbyint(2048 * (1 - t))}, {i + 1, std::nearbyint(2048 * t)}};
}

Window linear(int x, int n, int m, bool horizontal) {
  const auto [i, t] = position(x, n, m);
  return pair_at(i, t, n, horizontal);
}

Window growing_area(int x, int n, int m, bool horizontal) {
  const auto i = static_cast<int>(std::floor(x * scale(n, m)));
  const auto u = static_cast<float>(x + 1 - (i + 1) * (static_cast<double>(m) / n));
  return pair_at(i, u <= 0 ? 0 : u - std::floor(u), n, horizontal);
}

double keys(double d, double a) {
  d = std::abs(d);
  if (d >= 2) {
    return 0;
  }
  return d < 1 ? (a + 2) * d * d * d - (a + 3) * d * d + 1
               : a * (d * d * d - 5 * d * d + 8 * d - 4);
}

Window cubic(int x, int n, int m, bool /*horizontal*/) {
  const auto [i, t] = position(x, n, m);
  Window window;
  double before = 0;
  for (int k = -1; k <= 2; ++k) {
    const double after = before + 16384 * keys(static_cast<double>(t) - k, -0.75);
    window.push_back({i + k, std::nearbyint(after) - std::nearbyint(before)});
    before = after;
  }
  return window;
}

Window lanczos4(int x, int n, int m, bool /*horizontal*/) {
  const auto [i, t] = position(x, n, m);
  Window window;
  float sum = 0;
  for (int k = 0; k < 8; ++k) {
    const double d = t + 3 - static_cast<float>(k);
    const double u = std::pow(-1, k + 1) * std::sin(pi * d / 4) / std::pow(pi * d / 4, 2);
    window.push_back({i + k - 3, std::abs(d) < 1e-6 ? 1e30F : static_cast<float>(u)});
    sum += static_cast<float>(window.back().weight);
  }
  for (Tap& tap : window) {
    tap.weight = std::nearbyint(2048 * (static_cast<float>(tap.weight) * (1 / sum)));
  }
  return window;
}

Window shrinking_area(int x, int n, int m, bool /*horizontal*/) {
  const double s = scale(n, m);
  Window window;
  for (int j = 0; j < n; ++j) {
    const double overlap = std::min(j + 1.0, x * s + s) - std::max<double>(j, x * s);
    if (overlap > 0.001) {
      window.push_back({j, overlap / std::min(s, n - x * s)});
    }
  }
  return window;
}

Window block(int x, int n, int m, bool /*horizontal*/) {
  Window window;
  for (int j = 0; j < n / m; ++j) {
    window.push_back({x * (n / m) + j, 1});
  }
  return window;
}

Window nearest(int x, int n, int m, bool /*horizontal*/) {
  return {{static_cast<int>(std::floor(x * scale(n, m))), 1}};
}

Window pillow_nearest(int x, int n, int m, bool /*horizontal*/) {
  const double s = static_cast<double>(n) / m;
  double p = s / 2;
  for (int step = 0; step < x; ++step) {
    p += s;
  }
  return {{static_cast<int>(p), 1}};
}

double sinc(double d) {
  return d == 0 ? 1 : std::sin(pi * d) / (pi * d);
}

/// The kernel's radius, and its value at d.
std::pair<double, double> pillow_kernel(Filter filter, double d) {
  switch (filter) {
    case Filter::pil_box:
      return {0.5, -0.5 < d && d <= 0.5 ? 1 : 0};
    case Filter::pil_bilinear:
      return {1, std::abs(d) < 1 ? 1 - std::abs(d) : 0};
    case Filter::pil_hamming:
      if (d == 0) {
        return {1, 1};
      }
      return {1, std::abs(d) < 1 ? sinc(d) * (0.54F + 0.46F * std::cos(pi * d)) : 0};
    case Filter::pil_bicubic:
      return {2, keys(d, -0.5)};
    default:
      return {3, std::abs(d) < 3 ? sinc(d) * sinc(d / 3) : 0};
  }
}

Window pillow_window(Filter filter, int x, int n, int m) {
  const double s = static_cast<double>(n) / m;
  const double g = std::max(s, 1.0);
  const double c = (x + 0.5) * s;
  const double reach = pillow_kernel(filter, 0).first * g;
  Window window;
  double sum = 0;
  for (int j = std::max(static_cast<int>(std::floor(c - reach + 0.5)), 0);
       j < std::min(static_cast<int>(std::floor(c + reach + 0.5)), n); ++j) {
    window.push_back({j, pillow_kernel(filter, (j - c + 0.5) * (1 / g)).second});
    sum += window.back().weight;
  }
  for (Tap& tap : window) {
    tap.weight = std::round(std::ldexp(tap.weight / sum, 22));
  }
  return window;
}

Grid transposed(const Grid& grid) {
  return pass(grid, static_cast<int>(grid.front().size()), true, block, dot);
}

struct Resizer {
  const Grid& rows;
  int w;
  int h;

  [[nodiscard]] int source_width() const { return static_cast<int>(rows.front().size()); }
  [[nodiscard]] int source_height() const { return static_cast<int>(rows.size()); }

  [[nodiscard]] Grid both(const WindowOf& window, const Combine& across,
                          const Combine& down) const {
    return pass(pass(rows, w, true, window, across), h, false, window, down);
  }

  [[nodiscard]] Grid area() const {
    const double sx = scale(source_width(), w);
    const double sy = scale(source_height(), h);
    if (sx < 1 || sy < 1) {
      return both(growing_area, dot, truncating_pair);
    }
    if (std::abs(sx - std::round(sx)) >= 0x1p-52 || std::abs(sy - std::round(sy)) >= 0x1p-52) {
      return both(shrinking_area, float_dot, float_dot);
    }
    if (std::round(sx) == 2 && std::round(sy) == 2) {
      return both(block, dot, dot_rounding_off(2));
    }
    const float share = 1 / static_cast<float>(std::round(sx * sy));
    return both(block, dot, [share](const Line& samples, const Window& window) {
      return static_cast<float>(dot(samples, window)) * share;
    });
  }

  [[nodiscard]] Grid pillow(Filter filter) const {
    const WindowOf window = [filter](int x, int n, int m, bool /*horizontal*/) {
      return n == m ? Window{{x, 1 << 22}} : pillow_window(filter, x, n, m);
    };
    const Combine to_byte = [](const Line& samples, const Window& taps) {
      return std::clamp(dot_rounding_off(22)(samples, taps), 0.0, 255.0);
    };
    if (source_height() > 100 * source_width() && h < source_height()) {
      return transposed(
          pass(pass(transposed(rows), h, false, window, to_byte), w, true, window, to_byte));
    }
    return both(window, to_byte, to_byte);
  }

  [[nodiscard]] Grid by(Filter filter) const {
    if (w == source_width() && h == source_height()) {
      return rows;
    }
    switch (filter) {
      case Filter::nearest:
        return both(nearest, dot, dot);
      case Filter::pil_nearest:
        return both(pillow_nearest, dot, dot);
      case Filter::linear:
        return source_width() == 2 * w && source_height() == 2 * h
                   ? area()
                   : both(linear, dot, truncating_pair);
      case Filter::cubic:
        return both(cubic, dot_rounding_off(6), [](const Line& samples, const Window& window) {
          return std::nearbyint(std::ldexp(dot(samples, window), -22));
        });
      case Filter::lanczos4:
        return both(lanczos4, dot, dot_rounding_off(22));
      case Filter::area:
        return area();
      default:
        return pillow(filter);
    }
  }
};

int gray_at(const Picture& source, int x, int y, LumaWeights luma) {
  if (source.channels == 1) {
    return source.at(x, y);
  }
  const int green = 65536 - luma.red - luma.blue;
  return (luma.red * source.at(x, y, 0) + green * source.at(x, y, 1) +
          luma.blue * source.at(x, y, 2) + 32768) >>
         16;
}

}  // namespace

Picture reference_resize(const Picture& source, int width, int height, Filter filter,
                         LumaWeights luma) {
  Grid rows(source.height);
  for (int y = 0; y < source.height; ++y) {
    for (int x = 0; x < source.width; ++x) {
      rows[y].push_back(gray_at(source, x, y, luma));
    }
  }
  const Grid resized = Resizer{rows, width, height}.by(filter);
  Picture result(width, height);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      result.at(x, y) = static_cast<uint8_t>(std::clamp(std::nearbyint(resized[y][x]), 0.0, 255.0));
    }
  }
  return result;
}

}  // namespace calotype::test
