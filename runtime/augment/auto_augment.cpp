#include "runtime/augment/auto_augment.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <numbers>

namespace calotype::augment {
namespace {

using transforms::AugmentOptions;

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

double magnitude_of(Move move, int bin, const Reach& reach, const AugmentOptions& options) {
  const bool is_v1 = options.version == transforms::Version::v1;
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
      return is_v1 ? 8 - std::nearbyint(dropped) : std::nearbyint(8 - dropped);
    }
    case Move::solarize:
      return bin_value(is_v1 ? 255 : 1, 0, options.bins, bin);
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

void apply(Move move, double magnitude, const AugmentOptions& options, Plan& plan) {
  using Kind = Tint::Kind;
  // torchvision goes from the slope to degrees and back.
  const auto shear = [&] {
    return std::atan(magnitude) * (180 / std::numbers::pi) * radians_per_degree;
  };
  const auto warp = [&](const std::array<double, 6>& matrix) {
    plan.warp({matrix, options.bilinear, options.fill, options.mask_fill});
  };
  const auto shift = [&](double x, double y) {
    plan.cut({-static_cast<int>(x), -static_cast<int>(y), plan.width(), plan.height()},
             PaddingMode::constant, options.fill, options.mask_fill);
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
      plan.tint(Kind::brightness, 1 + magnitude);
      break;
    case Move::color:
      plan.tint(Kind::saturation, 1 + magnitude);
      break;
    case Move::contrast:
      plan.tint(Kind::contrast, 1 + magnitude);
      break;
    case Move::sharpness:
      plan.tint(Kind::sharpness, 1 + magnitude);
      break;
    case Move::posterize:
      plan.tint(Kind::posterize, magnitude);
      break;
    case Move::solarize:
      plan.tint(Kind::solarize,
                options.version == transforms::Version::v1 ? magnitude : 255 * magnitude);
      break;
    case Move::autocontrast:
      plan.tint(Kind::autocontrast);
      break;
    case Move::equalize:
      plan.tint(Kind::equalize);
      break;
  }
}

void draw_one(int bin, const Reach& reach, const AugmentOptions& options, Drawing& drawing) {
  const int64_t number = drawing.chance.below(move_names.size());
  const auto move = static_cast<Move>(number);
  const bool is_negative =
      drawing.chance.toss(0.5) && move >= Move::shear_x && move <= Move::sharpness;
  const double magnitude = (is_negative ? -1 : 1) * magnitude_of(move, bin, reach, options);
  apply(move, magnitude, options, drawing.plan);
  if (drawing.record != nullptr) {
    (*drawing.record)["operations"].push_back(
        {{"name", move_names.at(number)}, {"bin", bin}, {"magnitude", magnitude}});
  }
}

}  // namespace

void draw_operations(const transforms::RandAugment& step, Drawing& drawing) {
  constexpr double shift = 150.0 / 331;
  const Reach reach{0.3, shift * drawing.plan.width(), shift * drawing.plan.height(), 30, 0.9, 4};
  drawing.note("operations", Json::array());
  for (int k = 0; k < step.operations; ++k) {
    draw_one(step.magnitude, reach, step.options, drawing);
  }
}

void draw_operations(const transforms::TrivialAugmentWide& step, Drawing& drawing) {
  const auto bin = static_cast<int>(drawing.chance.below(step.options.bins));
  draw_one(bin, {0.99, 32, 32, 135, 0.99, 6}, step.options, drawing);
}

}  // namespace calotype::augment
