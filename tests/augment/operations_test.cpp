#include <algorithm>
#include <cmath>

#include "runtime/augment/colors.h"
#include "runtime/augment/emit.h"
#include "runtime/augment/geometry.h"
#include "runtime/augment/values.h"
#include "tests/support/tensors.h"

// Each kernel of the transforms on each instruction set, against plain loops. The Python tests hold
// the widest instruction set to the real Pillow.
namespace calotype::augment {
namespace {

using test::Picture;
using Kind = Tint::Kind;

/// Calls `check` with pictures of many sizes, in gray and RGB.
void for_many_pictures(FunctionRef<void(const Picture&, Canvas&, test::Random&)> check) {
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    test::Random random(1);
    Canvas canvas(isa);
    for (int round = 0; round < 60 && test::cpu_has(isa); ++round) {
      const int most = round < 20 ? 5 : 150;
      const Picture picture =
          random.noise(random.between(1, most), random.between(1, most), round % 3 == 0 ? 1 : 3);
      SCOPED_TRACE(name(canvas.schedule()) + ", round " + std::to_string(round));
      // Against a guard page, since the kernels read whole blocks.
      const test::GuardedMemory memory(picture.pixels.size(), test::Flush::end);
      std::ranges::copy(picture.pixels, memory.data());
      canvas.start({memory.data(), picture.width, picture.height, picture.channels});
      check(picture, canvas, random);
    }
  }
}

void expect_each_byte(const Canvas& canvas, FunctionRef<int(int x, int y, int c)> expected) {
  const Picture actual(canvas.picture());
  Picture wanted = actual;
  for (int at = 0; at < std::ssize(wanted.pixels); ++at) {
    const int pixel = at / wanted.channels;
    wanted.pixels[at] = expected(pixel % wanted.width, pixel / wanted.width, at % wanted.channels);
  }
  EXPECT_EQ(actual.pixels, wanted.pixels);
}

int plain_gray(const Picture& p, int x, int y) {
  return p.channels == 1
             ? p.at(x, y)
             : (19595 * p.at(x, y, 0) + 38470 * p.at(x, y, 1) + 7471 * p.at(x, y, 2) + 32768) >> 16;
}

int plain_blend(int base, int value, float factor) {
  const float mixed = static_cast<float>(base) + factor * static_cast<float>(value - base);
  return static_cast<int>(std::clamp(mixed, 0.0F, 255.0F));
}

int plain_base(Kind kind, const Picture& p, int mean, int x, int y, int c) {
  if (kind != Kind::sharpness) {
    return kind == Kind::saturation ? plain_gray(p, x, y) : mean;
  }
  if (x == 0 || y == 0 || x == p.width - 1 || y == p.height - 1) {
    return p.at(x, y, c);
  }
  int sum = 4 * p.at(x, y, c);
  for (int k = 0; k < 9; ++k) {
    sum += p.at(x + k % 3 - 1, y + k / 3 - 1, c);
  }
  return static_cast<int>(std::lround(sum / 13.0));
}

TEST(Augment, TheBlendsGiveThePlainBytes) {
  for (const Kind kind : {Kind::brightness, Kind::contrast, Kind::saturation, Kind::sharpness}) {
    for_many_pictures([&](const Picture& p, Canvas& canvas, test::Random& random) {
      const float factor = static_cast<float>(random.between(0, 300)) / 100;
      double mean = 0;
      for (int at = 0; at < p.width * p.height && kind == Kind::contrast; ++at) {
        mean += plain_gray(p, at % p.width, at / p.width);
      }
      const auto level = static_cast<int>(std::lround(mean / (p.width * p.height)));
      perform(Tint{kind, factor}, canvas);
      expect_each_byte(canvas, [&](int x, int y, int c) {
        return plain_blend(plain_base(kind, p, level, x, y, c), p.at(x, y, c), factor);
      });
    });
  }
}

int plain_hue(int r, int g, int b, int shift, int c) {
  const int most = std::max({r, g, b});
  const auto range = static_cast<float>(most - std::min({r, g, b}));
  if (range == 0) {
    return most;
  }
  const auto gap = [&](int value) -> double { return static_cast<float>(most - value) / range; };
  const double unless_red = g == most ? 2 + gap(r) - gap(b) : 4 + gap(g) - gap(r);
  const auto sixths = static_cast<float>(r == most ? gap(b) - gap(g) : unless_red);
  const auto hue = static_cast<int>(255.0 * static_cast<float>(std::fmod(sixths / 6.0 + 1, 1)));
  const auto saturation = static_cast<int>(255.0 * (range / static_cast<float>(most)));

  const double z = 6.0 * ((hue + shift) & 255) / 255;
  const auto f = static_cast<float>(z - std::floor(z));
  const auto s = static_cast<float>(saturation / 255.0);
  const auto level = [&](double drop) { return static_cast<int>(std::lround(most * (1 - drop))); };
  const std::array sectors = {most, level(s * f), level(s), level(s), level(s * (1.0 - f)), most};
  return sectors.at((static_cast<int>(z) + 6 - 2 * c) % 6);
}

TEST(Augment, TheHueGivesThePlainBytes) {
  for_many_pictures([](const Picture& p, Canvas& canvas, test::Random& random) {
    const double turn = random.between(-50, 50) / 100.0;
    perform(Tint{Kind::hue, turn}, canvas);
    expect_each_byte(canvas, [&](int x, int y, int c) {
      return p.channels == 1 ? p.at(x, y)
                             : plain_hue(p.at(x, y, 0), p.at(x, y, 1), p.at(x, y, 2),
                                         static_cast<int>(255 * turn), c);
    });
  });
}

TEST(Augment, GrayPosterizeAndSolarizeGiveThePlainBytes) {
  for_many_pictures([](const Picture& p, Canvas& canvas, test::Random& random) {
    const int dropped = random.between(0, 6);
    const double level = random.between(0, 510) / 2.0;
    perform(Tint{Kind::gray}, canvas);
    perform(Tint{Kind::solarize, level}, canvas);
    perform(Tint{Kind::posterize, 8.0 - dropped}, canvas);
    expect_each_byte(canvas, [&](int x, int y, int /*c*/) {
      const int gray = plain_gray(p, x, y);
      return (gray < level ? gray : 255 - gray) >> dropped << dropped;
    });
  });
}

TEST(Augment, AutocontrastAndEqualizeGiveThePlainBytes) {
  for (const Kind kind : {Kind::autocontrast, Kind::equalize}) {
    for_many_pictures([&](const Picture& p, Canvas& canvas, test::Random& /*random*/) {
      std::vector<std::vector<int>> sorted(p.channels);
      for (size_t at = 0; at < p.pixels.size(); ++at) {
        sorted[at % p.channels].push_back(p.pixels[at]);
      }
      std::ranges::for_each(sorted, std::ranges::sort);
      perform(Tint{kind}, canvas);
      expect_each_byte(canvas, [&](int x, int y, int c) -> int {
        const std::vector<int>& all = sorted[c];
        const int value = p.at(x, y, c);
        if (kind == Kind::autocontrast && all.front() < all.back()) {
          const double scale = 255.0 / (all.back() - all.front());
          return static_cast<int>(value * scale - all.front() * scale);
        }
        const auto below = [&](int v) { return std::ranges::lower_bound(all, v) - all.begin(); };
        const auto step = below(all.back()) / 255;
        return step == 0 ? value : std::min<int>((step / 2 + below(value)) / step, 255);
      });
    });
  }
}

int plain_warp(const Picture& p, const Warp& warp, int x, int y, int c) {
  const auto along = [&](int row) -> double {
    const double* m = &warp.matrix.at(row);
    const auto fixed = [](double value) { return std::floor(value * 65536 + 0.5); };
    return warp.bilinear
               ? m[0] * (x + 0.5) + m[1] * (y + 0.5) + m[2]
               : (fixed(m[2] + m[0] / 2 + m[1] / 2) + x * fixed(m[0]) + y * fixed(m[1])) / 65536;
  };
  const auto at = [&](double u, double v) -> double {
    return p.at(std::clamp(static_cast<int>(std::floor(u)), 0, p.width - 1),
                std::clamp(static_cast<int>(std::floor(v)), 0, p.height - 1), c);
  };
  if (along(0) < 0 || along(0) >= p.width || along(3) < 0 || along(3) >= p.height) {
    return warp.fill.at(c);
  }
  if (!warp.bilinear) {
    return static_cast<int>(at(along(0), along(3)));
  }
  const double u = std::floor(along(0) - 0.5);
  const double v = std::floor(along(3) - 0.5);
  const auto line = [&](double row) {
    return at(u, row) + (at(u + 1, row) - at(u, row)) * (along(0) - 0.5 - u);
  };
  return static_cast<int>(line(v) + (line(v + 1) - line(v)) * (along(3) - 0.5 - v));
}

TEST(Augment, TheWarpsGiveThePlainBytes) {
  for_many_pictures([](const Picture& p, Canvas& canvas, test::Random& random) {
    const auto any = [&](int most) { return random.between(-97 * most, 97 * most) / 97.0; };
    const Warp warp{{any(1), any(1), any(20) + p.width / 2.0, any(1), any(1), p.height / 2.0},
                    random.between(0, 1) == 1,
                    p.channels == 1 ? Fill{9, 9, 9} : Fill{1, 2, 3}};
    perform(warp, canvas);
    expect_each_byte(canvas, [&](int x, int y, int c) { return plain_warp(p, warp, x, y, c); });
  });
}

TEST(Augment, EmitFlipsAndGivesEachBytesValue) {
  using namespace transforms;
  const Normalize normalize{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
  // With the number of entries that the table must have: 4 for the arithmetic.
  const std::vector<std::pair<std::vector<Values::Step>, int>> pipelines = {
      {{ToImage{}}, 256},
      {{ToTensor{}, normalize}, 4},
      {{ToImage{}, ToDtype{DType::f32, true}, normalize}, 4},
      {{ToTensor{}, normalize, normalize}, 256},
      {{ToTensor{}, normalize, ToDtype{DType::f16}}, 256}};
  for (const auto& pipeline : pipelines) {
    Values values;
    std::ranges::for_each(pipeline.first, [&](const auto& step) { values.add(step); });
    const Tensor table = values.table(3);
    EXPECT_EQ(table.size(1), pipeline.second);
    for_many_pictures([&](const Picture& p, Canvas& canvas, test::Random& random) {
      const Flips flips{random.between(0, 1) == 1, random.between(0, 1) == 1};
      const auto guarded = [&](const Dims& shape) {
        return test::guarded(shape, values.dtype(), random, test::Flush::end);
      };
      const Tensor out = random.between(0, 2) == 0
                             ? guarded({p.height, p.width, 3}).permute({2, 0, 1})
                             : guarded({3, p.height, p.width});
      emit(canvas.picture(), flips, table, out, canvas);
      std::vector<float> expected;
      for (int at = 0; at < 3 * p.height * p.width; ++at) {
        const int x = at % p.width;
        const int y = at / p.width % p.height;
        const int c = at / p.width / p.height;
        const uint8_t byte = p.at(flips.mirror ? p.width - 1 - x : x,
                                  flips.upside_down ? p.height - 1 - y : y, c % p.channels);
        expected.push_back(values.finish(byte, c, 0));
      }
      EXPECT_EQ(out.to_vector<float>(), expected);
    });
  }
}

}  // namespace
}  // namespace calotype::augment
