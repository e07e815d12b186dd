#include <algorithm>
#include <cmath>

#include "runtime/base/function_ref.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/operations.h"
#include "runtime/execute/transforms/blur.h"
#include "runtime/execute/transforms/colors.h"
#include "runtime/execute/transforms/transforms.h"
#include "tests/support/tensors.h"

// Each kernel of the transforms on each instruction set, against plain loops. The Python tests hold
// the widest instruction set to the real Pillow.
namespace calotype {
namespace {

using test::Picture;
using Kind = ColorChange;

/// Calls `check` with pictures of many sizes, in gray and RGB.
void for_many_pictures(FunctionRef<void(const Picture&, Workspace&, test::Random&)> check) {
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    test::Random random(1);
    Workspace workspace({ScheduleKind::simd, isa});
    for (int round = 0; round < 60 && test::cpu_has(isa); ++round) {
      const int most = round < 20 ? 5 : 150;
      const Picture picture =
          random.noise(random.between(1, most), random.between(1, most), round % 3 == 0 ? 1 : 3);
      SCOPED_TRACE(name(workspace.schedule()) + ", round " + std::to_string(round));
      // Against a guard page, since the kernels read whole blocks.
      const test::GuardedMemory memory(picture.pixels.size(), test::Flush::end);
      std::ranges::copy(picture.pixels, memory.data());
      workspace.start({memory.data(), picture.width, picture.height, picture.channels});
      check(picture, workspace, random);
    }
  }
}

void expect_each_byte(const Workspace& workspace, FunctionRef<int(int x, int y, int c)> expected) {
  const Pixels& made = workspace.picture();
  const Picture actual({made.data, made.width, made.height, made.channels, made.stride});
  Picture wanted = actual;
  for (int at = 0; at < std::ssize(wanted.pixels); ++at) {
    const int pixel = at / wanted.channels;
    wanted.pixels[at] = expected(pixel % wanted.width, pixel / wanted.width, at % wanted.channels);
  }
  EXPECT_EQ(actual.pixels, wanted.pixels);
}

void change(Workspace& workspace, Kind kind, double amount = 0) {
  const Pixels& picture = workspace.picture();
  Plan plan({picture.width, picture.height}, picture.channels);
  change_color(plan, kind, amount);
  for (const Operation& operation : plan.operations()) {
    perform(std::get<Adjustment>(operation), workspace);
  }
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

TEST(Operations, TheBlendsGiveThePlainBytes) {
  for (const Kind kind : {Kind::brightness, Kind::contrast, Kind::saturation, Kind::sharpness}) {
    for_many_pictures([&](const Picture& p, Workspace& workspace, test::Random& random) {
      const float factor = static_cast<float>(random.between(0, 300)) / 100;
      double mean = 0;
      for (int at = 0; at < p.width * p.height && kind == Kind::contrast; ++at) {
        mean += plain_gray(p, at % p.width, at / p.width);
      }
      const auto level = static_cast<int>(std::lround(mean / (p.width * p.height)));
      change(workspace, kind, factor);
      expect_each_byte(workspace, [&](int x, int y, int c) {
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

TEST(Operations, TheHueGivesThePlainBytes) {
  for_many_pictures([](const Picture& p, Workspace& workspace, test::Random& random) {
    const double turn = random.between(-50, 50) / 100.0;
    change(workspace, Kind::hue, turn);
    expect_each_byte(workspace, [&](int x, int y, int c) {
      return p.channels == 1 ? p.at(x, y)
                             : plain_hue(p.at(x, y, 0), p.at(x, y, 1), p.at(x, y, 2),
                                         static_cast<int>(255 * turn), c);
    });
  });
}

TEST(Operations, GrayPosterizeAndSolarizeGiveThePlainBytes) {
  for_many_pictures([](const Picture& p, Workspace& workspace, test::Random& random) {
    const int dropped = random.between(0, 6);
    const double level = random.between(0, 510) / 2.0;
    perform(MakeGray{}, workspace);
    change(workspace, Kind::solarize, level);
    change(workspace, Kind::posterize, 8.0 - dropped);
    expect_each_byte(workspace, [&](int x, int y, int /*c*/) {
      const int gray = plain_gray(p, x, y);
      return (gray < level ? gray : 255 - gray) >> dropped << dropped;
    });
  });
}

TEST(Operations, AutocontrastAndEqualizeGiveThePlainBytes) {
  for (const Kind kind : {Kind::autocontrast, Kind::equalize}) {
    for_many_pictures([&](const Picture& p, Workspace& workspace, test::Random& /*random*/) {
      std::vector<std::vector<int>> sorted(p.channels);
      for (size_t at = 0; at < p.pixels.size(); ++at) {
        sorted[at % p.channels].push_back(p.pixels[at]);
      }
      std::ranges::for_each(sorted, std::ranges::sort);
      change(workspace, kind);
      expect_each_byte(workspace, [&](int x, int y, int c) -> int {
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
    return warp.sampling != Sampling::nearest
               ? m[0] * (x + 0.5) + m[1] * (y + 0.5) + m[2]
               : (fixed(m[2] + m[0] / 2 + m[1] / 2) + x * fixed(m[0]) + y * fixed(m[1])) / 65536;
  };
  const auto at = [&](double u, double v) -> double {
    return p.at(std::clamp(static_cast<int>(std::floor(u)), 0, p.width - 1),
                std::clamp(static_cast<int>(std::floor(v)), 0, p.height - 1), c);
  };
  if (along(0) < 0 || along(0) >= p.width || along(3) < 0 || along(3) >= p.height) {
    return warp.background.color.at(c);
  }
  if (warp.sampling == Sampling::nearest) {
    return static_cast<int>(at(along(0), along(3)));
  }
  const double u = std::floor(along(0) - 0.5);
  const double v = std::floor(along(3) - 0.5);
  if (warp.sampling == Sampling::bicubic) {
    const auto cubic = [](const auto& tap, double share) {
      const std::array t = {tap(-1), tap(0), tap(1), tap(2)};
      return t[1] + share * (t[2] - t[0] +
                             share * (2 * (t[0] - t[1]) + t[2] - t[3] +
                                      share * (t[1] - t[0] - t[2] + t[3])));
    };
    const auto row = [&](int j) {
      return cubic([&](int i) { return at(u + i, v + j); }, along(0) - 0.5 - u);
    };
    return static_cast<int>(std::clamp(cubic(row, along(3) - 0.5 - v), 0.0, 255.0));
  }
  const auto line = [&](double row) {
    return at(u, row) + (at(u + 1, row) - at(u, row)) * (along(0) - 0.5 - u);
  };
  return static_cast<int>(line(v) + (line(v + 1) - line(v)) * (along(3) - 0.5 - v));
}

TEST(Operations, TheWarpsGiveThePlainBytes) {
  for_many_pictures([](const Picture& p, Workspace& workspace, test::Random& random) {
    const auto any = [&](int most) { return random.between(-97 * most, 97 * most) / 97.0; };
    Warp warp{{any(1), any(1), any(20) + p.width / 2.0, any(1), any(1), p.height / 2.0},
              static_cast<Sampling>(random.between(0, 2)),
              p.channels == 1 ? Background{{9, 9, 9}} : Background{{1, 2, 3}}};
    // A shear keeps to the rows, or to the columns.
    if (const int kept = random.between(0, 2); kept == 1) {
      std::ranges::copy(std::array{1, 0, 2}, warp.matrix.begin());
    } else if (kept == 2) {
      std::ranges::copy(std::array{0, 1, -1}, warp.matrix.begin() + 3);
    }
    perform(warp, workspace);
    expect_each_byte(workspace, [&](int x, int y, int c) { return plain_warp(p, warp, x, y, c); });
  });
}

TEST(Operations, TheBlurGivesThePlainBytes) {
  // These boxes are a whole number of pixels wide. The Python tests have the others.
  for (const int reach : {0, 1, 4}) {
    const auto deviation = static_cast<float>(std::sqrt(reach * (reach + 1)));
    for_many_pictures([&](const Picture& p, Workspace& workspace, test::Random& /*random*/) {
      Plan plan({p.width, p.height}, p.channels);
      blur(plan, deviation);
      perform(std::get<Adjustment>(plan.operations().front()), workspace);
      Picture plain = p;
      for (int pass = 0; pass < 6; ++pass) {
        const Picture before = plain;
        for (int at = 0; at < std::ssize(plain.pixels); ++at) {
          const int pixel = at / p.channels;
          int sum = 0;
          for (int k = -reach; k <= reach; ++k) {
            sum += before.at(std::clamp(pixel % p.width + (pass < 3 ? k : 0), 0, p.width - 1),
                             std::clamp(pixel / p.width + (pass < 3 ? 0 : k), 0, p.height - 1),
                             at % p.channels);
          }
          plain.pixels[at] = (sum + reach) / (2 * reach + 1);
        }
      }
      expect_each_byte(workspace, [&](int x, int y, int c) { return plain.at(x, y, c); });
    });
  }
}

TEST(Operations, ATableGivesItsEntries) {
  for_many_pictures([](const Picture& p, Workspace& workspace, test::Random& random) {
    const int level = random.between(0, 256);
    const int kept = 0xff << random.between(0, 3);
    ByteTable table{};
    for (int byte = 0; byte < 256; ++byte) {
      table[byte] = (byte < level ? byte : 255 - byte) & kept;
    }
    table[p.pixels[0]] += random.between(0, 1);
    Plan plan({p.width, p.height}, p.channels);
    look_up(plan, table);
    perform(std::get<Adjustment>(plan.operations().front()), workspace);
    expect_each_byte(workspace, [&](int x, int y, int c) { return table[p.at(x, y, c)]; });
  });
}

TEST(Operations, TheLastWriteFlipsAndGivesEachBytesValue) {
  using namespace transforms;
  const Normalize normalize{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
  // With the number of entries that the table must have: 4 for the arithmetic.
  const std::vector<std::pair<Compose, int>> lists = {
      {{ToImage{}}, 0},
      {{ToTensor{}, normalize}, 4},
      {{ToImage{}, ToDtype{DType::f32, true}, normalize}, 4},
      {{ToTensor{}, normalize, normalize}, 256},
      {{ToTensor{}, normalize, ToDtype{DType::f16}}, 256}};
  for (const auto& [steps, entries] : lists) {
    const Normaliser values =
        TransformList(descriptions_of(steps)).plan({1, 1}, 3, 0).format().normaliser;
    const std::array formats = {std::make_shared<const OutputFormat>(values, 3, Layout::chw),
                                std::make_shared<const OutputFormat>(values, 3, Layout::hwc)};
    EXPECT_EQ(formats[0]->table.numel(), 3 * entries);
    for_many_pictures([&](const Picture& p, Workspace& workspace, test::Random& random) {
      const bool is_planar = random.between(0, 2) > 0;
      Plan plan({p.width, p.height}, 3, formats.at(is_planar ? 0 : 1));
      if (random.between(0, 1) == 1) {
        plan.mirror();
      }
      if (random.between(0, 1) == 1) {
        plan.turn_upside_down();
      }
      const Tensor out = test::guarded(plan.shape(), values.dtype(), random, test::Flush::end);
      execute(plan, Pixels(workspace.picture()), workspace, out);
      std::vector<float> expected;
      for (int at = 0; at < 3 * p.height * p.width; ++at) {
        const int x = at % p.width;
        const int y = at / p.width % p.height;
        const int c = at / p.width / p.height;
        const uint8_t byte = p.at(plan.flips().mirror ? p.width - 1 - x : x,
                                  plan.flips().upside_down ? p.height - 1 - y : y, c % p.channels);
        expected.push_back(values.value_of(byte, c));
      }
      EXPECT_EQ((is_planar ? out : out.permute({2, 0, 1})).to_vector<float>(), expected);
    });
  }
}

}  // namespace
}  // namespace calotype
