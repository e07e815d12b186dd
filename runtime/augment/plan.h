#pragma once

#include <array>
#include <variant>
#include <vector>

#include "calotype/loader/transforms.h"
#include "runtime/images/transform.h"
#include "runtime/portable/resize_shape.h"

// What happens to one sample, once all its random choices are made.
namespace calotype::augment {

using transforms::Fill;
using transforms::PaddingMode;

/// Cuts out a region, which may reach beyond the picture.
struct Window {
  Region region;
  PaddingMode mode = PaddingMode::constant;
  Fill fill = {};
  uint8_t mask_fill = 0;
};
struct Scale {
  detail::ResizeShape shape;
  Filter filter;
};
struct Flips {
  bool mirror = false;
  bool upside_down = false;
};
struct Warp {
  /// From an output pixel's centre to the source: x's row, then y's.
  std::array<double, 6> matrix;
  bool bilinear = false;
  Fill fill = {};
  uint8_t mask_fill = 0;
};
/// A change of colour. `amount` is a factor for the first four kinds.
struct Tint {
  enum class Kind {
    brightness,
    contrast,
    saturation,
    sharpness,
    hue,        ///< A share of a turn.
    posterize,  ///< The bits to keep.
    solarize,   ///< The level from which bytes are inverted.
    autocontrast,
    equalize,
    gray,
  };
  Kind kind;
  double amount = 0;
};
using Operation = std::variant<Window, Scale, Flips, Warp, Tint>;

struct Erasure {
  Region region;
  /// As in RandomErasing.
  std::vector<double> value;
  uint64_t seed = 0;
  /// How many of the pipeline's value steps come before it.
  size_t values_done = 0;
};

/// Collects a sample's operations, and joins the ones that can be done at once. Flips wait for as
/// long as they can, since the final write does them for nothing.
class Plan {
 public:
  /// `channels` is what the transforms are to see, whatever the decoder gives.
  Plan(Size picture, int channels);

  void cut(const Region& region, PaddingMode mode = PaddingMode::constant, const Fill& fill = {},
           uint8_t mask_fill = 0);
  void resize(Size size, Filter filter);
  void mirror() { flips_.mirror = !flips_.mirror; }
  void turn_upside_down() { flips_.upside_down = !flips_.upside_down; }
  void warp(const Warp& warp);
  void tint(Tint::Kind kind, double amount = 0);
  void make_gray(int channels);
  /// Nothing but other erasures may follow.
  void erase(Erasure erasure) { erasures_.push_back(std::move(erasure)); }

  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }
  [[nodiscard]] int channels() const { return channels_; }

  /// The part of the picture that the operations start from. No other pixel need be decoded.
  [[nodiscard]] const Region& source() const { return source_; }
  [[nodiscard]] const std::vector<Operation>& operations() const { return operations_; }
  /// They follow the operations, and come before the erasures.
  [[nodiscard]] const Flips& flips() const { return flips_; }
  [[nodiscard]] const std::vector<Erasure>& erasures() const { return erasures_; }

 private:
  void do_flips();
  void set_size(int64_t width, int64_t height);
  void check_fill(const Fill& fill) const;
  bool narrow_last_operation(const Region& region);

  Region source_;
  int width_;
  int height_;
  int channels_;
  std::vector<Operation> operations_;
  Flips flips_;
  std::vector<Erasure> erasures_;
};

}  // namespace calotype::augment
