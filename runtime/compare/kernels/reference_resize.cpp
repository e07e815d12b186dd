#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>

#include "calotype/core/thread_pool.h"
#include "runtime/base/image_buffer.h"
#include "runtime/base/parallel.h"
#include "runtime/compare/kernels/reference.h"

// The plain resize that every schedule is checked against. It shares no code with the kernels.
namespace calotype::measure {
namespace {

using std::numbers::pi;

struct Tap {
  int index;
  double weight;
};
using Window = std::vector<Tap>;
/// Output sample x of m, from n. It is asked for each x in turn.
using WindowOf = std::function<Window(int x, int n, int m, bool horizontal)>;
using Line = std::vector<double>;
/// Reduces the samples under a window to one.
using Combine = std::function<double(const Line& samples, const Window& window)>;

std::vector<Window> windows_along(int n, int m, bool horizontal, const WindowOf& window_of) {
  std::vector<Window> windows(m);
  for (int x = 0; x < m; ++x) {
    windows[x] = window_of(x, n, m, horizontal);
    for (Tap& tap : windows[x]) {
      tap.index = std::clamp(tap.index, 0, n - 1);
    }
  }
  return windows;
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
  return [unit = std::ldexp(1.0, -bits)](const Line& samples, const Window& window) {
    return std::floor(dot(samples, window) * unit + 0.5);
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
  return {{i, 1 - t}, {i + 1, t}};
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
  for (int k = -1; k <= 2; ++k) {
    window.push_back({i + k, keys(static_cast<double>(t) - k, -0.75)});
  }
  return window;
}

Window cubic_in_14_bits(int x, int n, int m, bool horizontal) {
  Window window = cubic(x, n, m, horizontal);
  double before = 0;
  for (Tap& tap : window) {
    const double after = before + 16384 * tap.weight;
    tap.weight = std::nearbyint(after) - std::nearbyint(before);
    before = after;
  }
  return window;
}

WindowOf in_11_bits(const WindowOf& real) {
  return [real](int x, int n, int m, bool horizontal) {
    Window window = real(x, n, m, horizontal);
    for (Tap& tap : window) {
      tap.weight = std::nearbyint(2048 * tap.weight);
    }
    return window;
  };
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
    tap.weight = static_cast<float>(tap.weight) * (1 / sum);
  }
  return window;
}

Window shrinking_area(int x, int n, int m, bool /*horizontal*/) {
  const double s = scale(n, m);
  Window window;
  for (auto j = static_cast<int>(x * s); j < n && j < x * s + s; ++j) {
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

/// Pillow adds up its steps, with their rounding.
WindowOf pillow_nearest() {
  return [p = 0.0](int x, int n, int m, bool /*horizontal*/) mutable {
    const double s = static_cast<double>(n) / m;
    p = x == 0 ? s / 2 : p + s;
    return Window{{static_cast<int>(p), 1}};
  };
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
    tap.weight /= sum;
  }
  return window;
}

double nearest_uint16(double value) {
  return std::clamp(std::floor(value + 0.5), 0.0, 65535.0);
}

/// Of one plane, or of bytes of RGB to gray. The views' channels count bytes.
struct Resizer {
  ImageView source;
  MutableImageView output;
  LumaWeights luma;
  DType dtype = DType::u8;
  int w = output.width;
  int h = output.height;

  [[nodiscard]] Line gray_row(int y) const {
    const int green = 65536 - luma.red - luma.blue;
    Line line(source.width);
    const uint8_t* pixel = source.row(y);
    for (double& gray : line) {
      if (dtype == DType::f32) {
        gray = *reinterpret_cast<const float*>(pixel);
      } else if (dtype == DType::u16) {
        gray = *reinterpret_cast<const uint16_t*>(pixel);
      } else if (source.channels == 1) {
        gray = pixel[0];
      } else {
        gray = (luma.red * pixel[0] + green * pixel[1] + luma.blue * pixel[2] + 32768) >> 16;
      }
      pixel += source.channels;
    }
    return line;
  }

  void put(int x, int y, double value) const {
    if (dtype == DType::f32) {
      reinterpret_cast<float*>(output.row(y))[x] = static_cast<float>(value);
    } else if (dtype == DType::u16) {
      reinterpret_cast<uint16_t*>(output.row(y))[x] = static_cast<uint16_t>(nearest_uint16(value));
    } else {
      output.row(y)[x] = static_cast<uint8_t>(std::clamp(std::nearbyint(value), 0.0, 255.0));
    }
  }

  [[nodiscard]] Line filtered_row(int y, const std::vector<Window>& columns,
                                  const Combine& across) const {
    const Line gray = gray_row(y);
    Line line(w);
    Line samples;
    for (int x = 0; x < w; ++x) {
      samples.resize(columns[x].size());
      std::ranges::transform(columns[x], samples.begin(), [&](Tap tap) { return gray[tap.index]; });
      line[x] = across(samples, columns[x]);
    }
    return line;
  }

  void both(const WindowOf& window, const Combine& across, const Combine& down) const {
    const std::vector<Window> columns = windows_along(source.width, w, true, window);
    const std::vector<Window> rows = windows_along(source.height, h, false, window);
    constexpr int band = 64;
    parallel_for((h + band - 1) / band, threads(), [&](size_t task, int /*slot*/) {
      const int top = static_cast<int>(task) * band;
      std::map<int, Line> filtered;
      for (int y = top; y < std::min(top + band, h); ++y) {
        filtered.erase(filtered.begin(), filtered.lower_bound(rows[y].front().index));
        std::vector<const double*> lines;
        for (const Tap& tap : rows[y]) {
          if (!filtered.contains(tap.index)) {
            filtered[tap.index] = filtered_row(tap.index, columns, across);
          }
          lines.push_back(filtered[tap.index].data());
        }
        Line samples(lines.size());
        for (int x = 0; x < w; ++x) {
          std::ranges::transform(lines, samples.begin(), [x](const double* row) { return row[x]; });
          put(x, y, down(samples, rows[y]));
        }
      }
    });
  }

  void area() const {
    const double sx = scale(source.width, w);
    const double sy = scale(source.height, h);
    const float share = 1 / static_cast<float>(std::round(sx * sy));
    if (sx < 1 || sy < 1) {
      both(in_11_bits(growing_area), dot, truncating_pair);
    } else if (std::abs(sx - std::round(sx)) >= 0x1p-52 ||
               std::abs(sy - std::round(sy)) >= 0x1p-52) {
      both(shrinking_area, float_dot, float_dot);
    } else if (std::round(sx) == 2 && std::round(sy) == 2) {
      both(block, dot, dot_rounding_off(2));
    } else {
      both(block, dot, [share](const Line& samples, const Window& window) {
        return static_cast<float>(dot(samples, window)) * share;
      });
    }
  }

  void pillow(Filter filter) const {
    if (source.height > 100 * source.width && h < source.height && w != source.width) {
      ImageBuffer buffer;
      const MutableImageView shortened = buffer.reshape(source.width, h, size_of(dtype));
      Resizer{source, shortened, luma, dtype}.pillow(filter);
      Resizer{shortened, output, luma, dtype}.pillow(filter);
      return;
    }
    const WindowOf window = [&](int x, int n, int m, bool /*horizontal*/) {
      Window taps = n == m ? Window{{x, 1}} : pillow_window(filter, x, n, m);
      for (Tap& tap : taps) {
        tap.weight = dtype == DType::u8 ? std::round(std::ldexp(tap.weight, 22)) : tap.weight;
      }
      return taps;
    };
    const Combine to_sample = [&, rounded = dot_rounding_off(22)](const Line& samples,
                                                                  const Window& taps) {
      if (dtype == DType::u8) {
        return std::clamp(rounded(samples, taps), 0.0, 255.0);
      }
      return dtype == DType::u16 ? nearest_uint16(dot(samples, taps)) : dot(samples, taps);
    };
    both(window, to_sample, to_sample);
  }

  /// OpenCV's filters on samples wider than a byte.
  [[nodiscard]] WindowOf real_window(Filter filter) const {
    if (filter == Filter::area) {
      return w > source.width || h > source.height ? growing_area : shrinking_area;
    }
    if (filter == Filter::linear) {
      return linear;
    }
    return filter == Filter::cubic ? cubic : lanczos4;
  }

  void by(Filter filter) const {
    const bool halves = source.width == 2 * w && source.height == 2 * h;
    if (filter == Filter::nearest || (w == source.width && h == source.height)) {
      both(nearest, dot, dot);
    } else if (filter == Filter::pil_nearest) {
      both(pillow_nearest(), dot, dot);
    } else if (dtype != DType::u8 && filter < Filter::pil_nearest) {
      both(real_window(filter), dot, dot);
    } else if (filter == Filter::area || (filter == Filter::linear && halves)) {
      area();
    } else if (filter == Filter::linear) {
      both(in_11_bits(linear), dot, truncating_pair);
    } else if (filter == Filter::cubic) {
      both(cubic_in_14_bits, dot_rounding_off(6), [](const Line& samples, const Window& window) {
        return std::nearbyint(dot(samples, window) * 0x1p-22);
      });
    } else if (filter == Filter::lanczos4) {
      both(in_11_bits(lanczos4), dot, dot_rounding_off(22));
    } else {
      pillow(filter);
    }
  }
};

}  // namespace

void reference_resize(const ImageView& source, const MutableImageView& output, Filter filter,
                      LumaWeights luma) {
  Resizer{source, output, luma}.by(filter);
}

void reference_resize_channels(const Tensor& source, const Tensor& out, Filter filter) {
  const auto view_of = [](const Tensor& plane) {
    return MutableImageView{static_cast<uint8_t*>(plane.data_ptr()),
                            static_cast<int>(plane.size(1)), static_cast<int>(plane.size(0)),
                            plane.element_size()};
  };
  const Tensor plane = empty({out.size(0), out.size(1)}, out.dtype());
  for (int64_t channel = 0; channel < out.size(2); ++channel) {
    const Tensor from = source.select(2, std::min(channel, source.size(2) - 1)).contiguous();
    Resizer{view_of(from), view_of(plane), {}, out.dtype()}.by(filter);
    out.select(2, channel).copy_(plane);
  }
}

double resize_tolerance(DType dtype, Filter filter) {
  if (dtype == DType::f32) {
    return 1e-5;
  }
  // A sum in floats may round the other way, and Pillow's filters round twice.
  return dtype == DType::u8 ? 0 : 1 + (filter > Filter::pil_nearest ? 1 : 0);
}

}  // namespace calotype::measure
