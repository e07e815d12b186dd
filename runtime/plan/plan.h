#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "calotype/loader/transforms.h"
#include "runtime/plan/normaliser.h"
#include "runtime/portable/resize_shape.h"

// What happens to one picture. Making a plan is arithmetic on sizes, and needs no pixel.
namespace calotype {

class Workspace;
using transforms::PaddingMode;

struct Region {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

/// What shows where the picture does not reach.
struct Background {
  /// Samples of red, green and blue.
  std::array<uint16_t, 3> color = {};
  /// For a mask.
  uint16_t label = 0;

  [[nodiscard]] bool is_gray() const { return color[0] == color[1] && color[0] == color[2]; }
};

/// Cuts out a region, which may reach beyond the picture.
struct Crop {
  Region region;
  Background background = {};
  PaddingMode mode = PaddingMode::constant;
};

struct Rescale {
  detail::ResizeShape shape;
  Filter filter;
};

struct Flips {
  bool mirror = false;
  bool upside_down = false;
};

enum class Sampling : uint8_t { nearest, bilinear, bicubic };

inline constexpr auto sampling_names =
    std::to_array<std::string_view>({"nearest", "bilinear", "bicubic"});

struct Warp {
  /// From an output pixel's centre to the source: x's row, then y's.
  std::array<double, 6> matrix;
  Sampling sampling = Sampling::nearest;
  Background background = {};
};

/// With Pillow's weights.
struct MakeGray {};

/// Runs a transform's own kernel. It moves no pixel, so masks pass over it, and flips may follow
/// it.
using Adjustment = std::function<void(Workspace&)>;

using Operation = std::variant<Crop, Rescale, Flips, Warp, MakeGray, Adjustment>;

/// Changes the finished output, which has the plan's shape().
using TouchUp = std::function<void(const Tensor&, const Normaliser&)>;

/// Collects a picture's operations, and joins the ones that can be done at once. Flips wait for as
/// long as they can, since the final write does them for nothing.
class Plan {
 public:
  /// The operations see `channels`, whatever the decoder gives. Without a format, the output is
  /// (H, W, C) in the picture's own type.
  Plan(Size picture, int channels, std::shared_ptr<const OutputFormat> format = nullptr);

  void crop(const Crop& crop);
  void resize(Size size, Filter filter);
  /// Its source must have the plan's present size.
  void resize(const Rescale& rescale);
  void mirror() { flips_.mirror = !flips_.mirror; }
  void turn_upside_down() { flips_.upside_down = !flips_.upside_down; }
  void warp(const Warp& warp);
  void make_gray(int channels);
  void adjust(Adjustment adjustment) { operations_.emplace_back(std::move(adjustment)); }
  /// For a kernel that may tell left from right, and that leaves so many channels.
  void compute(Adjustment adjustment, int channels);
  /// Nothing but other touch-ups may follow.
  void touch_up(TouchUp change) { touch_ups_.push_back(std::move(change)); }
  void write_as(std::shared_ptr<const OutputFormat> format) { format_ = std::move(format); }

  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }
  [[nodiscard]] int channels() const { return channels_; }
  [[nodiscard]] Dims shape() const;

  /// The part of the picture that the operations start from. No other pixel need be decoded.
  [[nodiscard]] const Region& source() const { return source_; }
  [[nodiscard]] int source_channels() const { return source_channels_; }
  [[nodiscard]] const std::vector<Operation>& operations() const { return operations_; }
  /// Null unless the first operation is one.
  [[nodiscard]] const Rescale* first_rescale() const;
  /// After the operations come these three, in this order.
  [[nodiscard]] const Flips& flips() const { return flips_; }
  [[nodiscard]] const OutputFormat& format() const;
  [[nodiscard]] const std::vector<TouchUp>& touch_ups() const { return touch_ups_; }

  /// Moves a mask's labels as this plan moves its image's pixels. If it pads with a label that is
  /// no byte, its format has 16 bits.
  [[nodiscard]] Plan for_mask() const;

  /// For a plan that begins by resizing the whole picture. 1, 2, 4 or 8: the most that a decoder
  /// may shrink, leaving the filter at least a half to do.
  [[nodiscard]] int most_reduction() const;
  /// Adapts it to a picture that the decoder shrank, and that EXIF's `orientation` then turned.
  void reduce_source(int factor, int orientation);

 private:
  void do_flips();
  void set_size(int64_t width, int64_t height);
  void check_background(const Background& background) const;
  bool narrow_last_operation(const Region& region);

  Region source_;
  int source_channels_;
  int width_;
  int height_;
  int channels_;
  std::vector<Operation> operations_;
  Flips flips_;
  std::shared_ptr<const OutputFormat> format_;
  std::vector<TouchUp> touch_ups_;
};

/// Whether EXIF's `orientation` reverses the order of the upright picture's columns, or its rows.
constexpr bool reverses_columns(int orientation) {
  return orientation % 4 >= 2;
}
constexpr bool reverses_rows(int orientation) {
  return orientation % 4 == 3 || orientation % 4 == 0;
}

}  // namespace calotype
