#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "calotype/core/api.h"
#include "calotype/core/luma.h"
#include "calotype/ops/filter.h"
#include "calotype/tensor/dims.h"
#include "calotype/tensor/dtype.h"

// The options that decide a row's pixels.
namespace calotype {

/// Rises whenever the same recipe would give other pixels, so stored ones can be told apart.
inline constexpr int pixel_version = 1;

/// `index` is for masks: a palette's indices, or gray values as they are stored.
enum class Color { gray, rgb, bgr, index };
/// `crop` keeps the proportions and covers the size; `pad` keeps them and fits inside it.
enum class Fit { stretch, crop, pad };
enum class Layout { hwc, chw };
enum class Preset { none, torchvision, blob, yolo, timm, transformers };
/// How Fit::crop scales the picture first: to cover the scaled size, to exactly that size, or to
/// fit inside it. The names are timm's.
enum class CropMode { center, squash, border };
/// What becomes of transparency: the colours stay as they are stored, or are laid over a ground.
enum class Alpha { drop, white, black };

/// In the order of the enumerators.
inline constexpr std::array<std::string_view, 4> color_names = {"gray", "rgb", "bgr", "index"};
inline constexpr std::array<std::string_view, 3> fit_names = {"stretch", "crop", "pad"};
inline constexpr std::array<std::string_view, 2> layout_names = {"hwc", "chw"};
inline constexpr std::array<std::string_view, 3> crop_mode_names = {"center", "squash", "border"};
inline constexpr std::array<std::string_view, 3> alpha_names = {"drop", "white", "black"};
inline constexpr std::array<std::string_view, 6> preset_names = {
    "none", "torchvision", "blob", "yolo", "timm", "transformers"};

/// In the order of the output's channels. Gray has three equal ones. Mind that `{0.5}` sets only
/// the first: all_channels(0.5) sets each.
using PerChannel = std::array<double, 3>;

constexpr PerChannel all_channels(double value) {
  return {value, value, value};
}

/// Every option that decides the pixels. docs/reference/pixels.md has the arithmetic.
struct CALOTYPE_API Recipe {
  int width = 512;
  int height = 512;
  Filter filter = Filter::linear;
  Luma luma = Luma::bt601;
  bool apply_exif = true;
  Color color = Color::gray;
  Fit fit = Fit::stretch;
  int pad_value = 0;
  /// u8, f16 or f32; with a depth of 16, u16 in place of u8. Floats are (pixel * scale - mean) /
  /// std.
  DType dtype = DType::u8;
  Layout layout = Layout::hwc;
  double scale = 1;
  PerChannel mean = {0, 0, 0};
  PerChannel std = {1, 1, 1};
  /// Shrinks large JPEGs while decoding, which changes pixels slightly. For antialiased filters.
  bool fast_decode = false;
  /// Whose geometry and rounding to follow. recipe_of() also gives that library's usual options.
  Preset preset = Preset::none;
  /// For Fit::crop, the share of the scaled picture's side that is kept; 0 leaves it to the preset.
  double crop_pct = 0;
  /// 16 keeps the samples of 16-bit files, unscaled. 8 takes their high bytes.
  int depth = 8;
  CropMode crop_mode = CropMode::center;
  /// For Fit::crop, the width and height to scale to first, in place of `crop_pct`.
  std::array<int, 2> resize_to = {0, 0};
  /// Red, green and blue, in place of `pad_value`.
  std::optional<std::array<int, 3>> pad_color = std::nullopt;
  /// Indices ignore it.
  Alpha alpha = Alpha::white;

  [[nodiscard]] int channels() const {
    return color == Color::gray || color == Color::index ? 1 : 3;
  }
  [[nodiscard]] int64_t row_bytes() const {
    return int64_t{width} * height * channels() * size_of(dtype);
  }
  /// Of an array with that many images.
  [[nodiscard]] Dims shape(int64_t rows) const;

  bool operator==(const Recipe&) const = default;
};

/// Which of a recipe's defaults were asked for. One that was not is refused where it would spoil
/// the pictures, and a stored dataset keeps its own rule for alpha.
struct Chosen {
  bool color = false;
  bool alpha = false;
  bool depth = false;
  bool scale = false;
  /// The colour is another dataset's, whose files may be of another kind.
  bool is_color_inherited = false;
};

CALOTYPE_API Recipe recipe_of(Preset preset);

/// `recipe` for another colour or type, with the scale, mean and deviation brought along: reversed
/// between RGB and BGR, averaged for gray, and dropped for whole numbers. Indices also get a
/// nearest filter, and lose whatever would change their values.
CALOTYPE_API Recipe adapt(Recipe recipe, std::optional<Color> color, std::optional<DType> dtype);

}  // namespace calotype
