// RandAugment and TrivialAugmentWide, and the fourteen operations that they pick from.

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <numbers>

#include "runtime/execute/transforms/colors.h"
#include "runtime/execute/transforms/family.h"

namespace calotype {
namespace {

struct AugmentSettings {
  AugmentSettings(const Members& given, const Chain& chain)
      : bins(given.whole("bins")),
        sampling(given.get<bool>("bilinear") ? Sampling::bilinear : Sampling::nearest),
        background(given.background(chain.normaliser.samples)),
        is_v1(given.is_v1()) {
    require_that(bins >= 2, "there must be at least 2 magnitude bins");
  }

  int bins;
  Sampling sampling;
  Background background;
  bool is_v1;
};

enum class Move {
  identity,
  shear_x,
  shear_y,
  translate_x,
  translate_y,
  rotate,
  brightness,
  color,
  contrast,
  sharpness,
  posterize,
  solarize,
  autocontrast,
  equalize,
};
constexpr auto move_names = std::to_array<const char*>(
    {"Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", "Brightness", "Color",
     "Contrast", "Sharpness", "Posterize", "Solarize", "AutoContrast", "Equalize"});

/// How far each kind of operation goes at the last bin.
struct Reach {
  double shear;
  double shift_x;
  double shift_y;
  double degrees;
  double factor;
  int dropped_bits;
};

/// One value of torch.linspace, which works in float32 from the nearer end.
double bin_value(double first, double last, int bins, int bin) {
  const auto from = static_cast<float>(first);
  const auto to = static_cast<float>(last);
  const float step = (to - from) / static_cast<float>(bins - 1);
  return bin < bins / 2 ? std::fma(step, static_cast<float>(bin), from)
                        : std::fma(-step, static_cast<float>(bins - 1 - bin), to);
}

double magnitude_of(Move move, int bin, const Reach& reach, const AugmentSettings& options) {
  const auto up_to = [&](double last) { return bin_value(0, last, options.bins, bin); };
  switch (move) {
    case Move::shear_x:
    case Move::shear_y:
      return up_to(reach.shear);
    case Move::translate_x:
      return up_to(reach.shift_x);
    case Move::translate_y:
      return up_to(reach.shift_y);
    case Move::rotate:
      return up_to(reach.degrees);
    case Move::posterize: {
      const float dropped =
          static_cast<float>(bin) / static_cast<float>((options.bins - 1.0) / reach.dropped_bits);
      return options.is_v1 ? 8 - std::nearbyint(dropped) : std::nearbyint(8 - dropped);
    }
    case Move::solarize:
      return bin_value(options.is_v1 ? 255 : 1, 0, options.bins, bin);
    case Move::identity:
    case Move::autocontrast:
    case Move::equalize:
      return 0;
    default:
      return up_to(reach.factor);
  }
}

constexpr double radians_per_degree = std::numbers::pi / 180;

/// Python's round(value, 15), which Pillow applies to a rotation's sine and cosine.
double to_15_decimals(double value) {
  const std::string text = fmt::format("{:.15f}", value);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

std::array<double, 6> rotation(double degrees, const Plan& plan) {
  const double angle = -(degrees < 0 ? degrees + 360 : degrees) * radians_per_degree;
  const double cosine = to_15_decimals(std::cos(angle));
  const double sine = to_15_decimals(std::sin(angle));
  const double x = plan.width() / 2.0;
  const double y = plan.height() / 2.0;
  return {cosine, sine, cosine * -x + sine * -y + x, -sine, cosine, -sine * -x + cosine * -y + y};
}

void add_move(Move move, double magnitude, const AugmentSettings& options, Plan& plan) {
  // torchvision goes from the slope to degrees and back.
  const auto shear = [&] {
    return std::atan(magnitude) * (180 / std::numbers::pi) * radians_per_degree;
  };
  const auto warp = [&](const std::array<double, 6>& matrix) {
    plan.warp({matrix, options.sampling, options.background});
  };
  const auto shift = [&](double x, double y) {
    plan.crop({{-static_cast<int>(x), -static_cast<int>(y), plan.width(), plan.height()},
               options.background});
  };
  switch (move) {
    case Move::identity:
      break;
    case Move::shear_x:
      warp({1, std::tan(shear()), 0, 0, 1, 0});
      break;
    case Move::shear_y:
      warp({1, 0, 0, std::sin(shear()) / std::cos(shear()), 1, 0});
      break;
    case Move::translate_x:
      shift(magnitude, 0);
      break;
    case Move::translate_y:
      shift(0, magnitude);
      break;
    case Move::rotate:
      warp(rotation(magnitude, plan));
      break;
    case Move::brightness:
      change_color(plan, ColorChange::brightness, 1 + magnitude);
      break;
    case Move::color:
      change_color(plan, ColorChange::saturation, 1 + magnitude);
      break;
    case Move::contrast:
      change_color(plan, ColorChange::contrast, 1 + magnitude);
      break;
    case Move::sharpness:
      change_color(plan, ColorChange::sharpness, 1 + magnitude);
      break;
    case Move::posterize:
      change_color(plan, ColorChange::posterize, magnitude);
      break;
    case Move::solarize:
      change_color(plan, ColorChange::solarize, options.is_v1 ? magnitude : 255 * magnitude);
      break;
    case Move::autocontrast:
      change_color(plan, ColorChange::autocontrast);
      break;
    case Move::equalize:
      change_color(plan, ColorChange::equalize);
      break;
  }
}

void draw_one(int bin, const Reach& reach, const AugmentSettings& options, Draws& draws) {
  const int64_t number = draws.random.below(move_names.size());
  const auto move = static_cast<Move>(number);
  const bool is_negative =
      draws.random.toss(0.5) && move >= Move::shear_x && move <= Move::sharpness;
  const double magnitude = (is_negative ? -1 : 1) * magnitude_of(move, bin, reach, options);
  add_move(move, magnitude, options, draws.plan);
  if (draws.record != nullptr) {
    (*draws.record)["operations"].push_back(
        {{"name", move_names.at(number)}, {"bin", bin}, {"magnitude", magnitude}});
  }
}

// NOLINTNEXTLINE(misc-const-correctness): the table fixes its type
TransformStep rand_augment_step(const Members& given, Chain& chain) {
  const AugmentSettings options(given, chain);
  const int operations = given.whole("operations");
  const int magnitude = given.whole("magnitude");
  require_that(operations >= 0 && magnitude >= 0 && magnitude < options.bins,
               "RandAugment needs 0 or more operations, and a magnitude below its number of bins");
  return [=](Draws& draws) {
    constexpr double shift = 150.0 / 331;
    const Reach reach{0.3, shift * draws.plan.width(), shift * draws.plan.height(), 30, 0.9, 4};
    draws.note("operations", Json::array());
    for (int k = 0; k < operations; ++k) {
      draw_one(magnitude, reach, options, draws);
    }
  };
}

// NOLINTNEXTLINE(misc-const-correctness): the table fixes its type
TransformStep trivial_augment_step(const Members& given, Chain& chain) {
  return [options = AugmentSettings(given, chain)](Draws& draws) {
    const auto bin = static_cast<int>(draws.random.below(options.bins));
    draw_one(bin, {0.99, 32, 32, 135, 0.99, 6}, options, draws);
  };
}

}  // namespace

Family auto_augment_transforms() {
  static constexpr auto kinds = std::to_array<TransformKind>({
      {"RandAugment", moves_pixels | computes_pixels, rand_augment_step},
      {"TrivialAugmentWide", moves_pixels | computes_pixels, trivial_augment_step},
  });
  return kinds;
}

}  // namespace calotype
