#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "calotype/core/image.h"
#include "calotype/ops/filter.h"
#include "calotype/tensor/dtype.h"

// The steps of a training pipeline. Each has the name, the defaults and the pixels of torchvision's
// transform on a Pillow image. A Size is {width, height}, where torchvision has (height, width).
namespace calotype::transforms {

struct Range {
  double low = 0;
  double high = 0;
};

/// Red, green and blue.
using Fill = std::array<uint8_t, 3>;

/// torchvision's two sets of transforms differ in small ways.
enum class Version { v1, v2 };

/// Set `size`, or else `short_side`, `max_size` or both.
struct Resize {
  int short_side = 0;
  /// The most that the long side may become.
  int max_size = 0;
  Size size = {};
  Filter filter = Filter::pil_bilinear;
};

/// A picture that is too small is padded with black.
struct CenterCrop {
  Size size;
};

struct RandomResizedCrop {
  Size size;
  /// The share of the picture's area.
  Range scale = {0.08, 1};
  /// Width over height.
  Range ratio = {3.0 / 4, 4.0 / 3};
  Filter filter = Filter::pil_bilinear;
};

enum class PaddingMode { constant, edge, reflect, symmetric };

struct RandomCrop {
  Size size;
  /// Left, top, right and bottom.
  std::array<int, 4> padding = {};
  bool pad_if_needed = false;
  Fill fill = {};
  PaddingMode padding_mode = PaddingMode::constant;
  Version version = Version::v1;
  /// The label that padding gives a mask.
  uint8_t mask_fill = 0;
};

struct Pad {
  /// Left, top, right and bottom.
  std::array<int, 4> padding = {};
  Fill fill = {};
  PaddingMode padding_mode = PaddingMode::constant;
  uint8_t mask_fill = 0;
};

/// Calotype's own: it fits the picture inside the size and pads the rest, as Fit::pad does.
struct Letterbox {
  Size size;
  Filter filter = Filter::linear;
  /// As in a Recipe, 16-bit samples get these numbers unscaled.
  Fill pad_value = {};
  uint8_t mask_fill = 0;
};

struct RandomHorizontalFlip {
  double p = 0.5;
};

struct RandomVerticalFlip {
  double p = 0.5;
};

struct Grayscale {
  int channels = 1;
};

struct RandomGrayscale {
  double p = 0.1;
};

/// Each range that is set gives a factor. The hue's is a share of a turn, from -0.5 to 0.5.
struct ColorJitter {
  std::optional<Range> brightness = std::nullopt;
  std::optional<Range> contrast = std::nullopt;
  std::optional<Range> saturation = std::nullopt;
  std::optional<Range> hue = std::nullopt;
};

/// What RandAugment and TrivialAugmentWide share.
struct AugmentOptions {
  int bins = 31;
  /// For shears and rotations; otherwise they take the nearest pixel.
  bool bilinear = false;
  Fill fill = {};
  Version version = Version::v1;
  /// The label that a mask gets where the image gets `fill`.
  uint8_t mask_fill = 0;
};

struct RandAugment {
  int operations = 2;
  int magnitude = 9;
  AugmentOptions options = {};
};

struct TrivialAugmentWide {
  AugmentOptions options = {};
};

/// Puts the channels first, and keeps the bytes.
struct ToImage {};

/// Puts the channels first, and divides by 255 into f32.
struct ToTensor {};

/// Follows ToImage or ToTensor. With `scale`, bytes are multiplied by 1/255.
struct ToDtype {
  DType dtype = DType::f32;
  bool scale = false;
};

/// One mean and one deviation, or one of each for each channel.
struct Normalize {
  std::vector<double> mean;
  std::vector<double> std;
};

/// Follows ToImage or ToTensor.
struct RandomErasing {
  double p = 0.5;
  Range scale = {0.02, 0.33};
  /// Height over width.
  Range ratio = {0.3, 3.3};
  /// One, or one for each channel. None means normal noise.
  std::vector<double> value = {0};
};

struct Transform;

/// Applies all of its transforms, or none.
struct RandomApply {
  std::vector<Transform> transforms;
  double p = 0.5;
};

/// Any one of the steps above.
struct Transform {
  using Step = std::variant<Resize, CenterCrop, RandomResizedCrop, RandomCrop, RandomHorizontalFlip,
                            RandomVerticalFlip, Grayscale, RandomGrayscale, ColorJitter,
                            RandAugment, TrivialAugmentWide, ToImage, ToTensor, ToDtype, Normalize,
                            RandomErasing, RandomApply, Pad, Letterbox>;

  template <typename One>
    requires(!std::same_as<One, Transform> && std::constructible_from<Step, One>)
  Transform(One one) : step(std::move(one)) {}  // NOLINT(misc-explicit-constructor): for lists

  Step step;
};

using Compose = std::vector<Transform>;

}  // namespace calotype::transforms
