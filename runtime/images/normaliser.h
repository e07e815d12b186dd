#pragma once

#include <array>

#include "calotype/core/function_ref.h"
#include "calotype/dataset/recipe.h"
#include "calotype/tensor/tensor.h"

// The one place where bytes become a network's floats.
namespace calotype {

/// Says what float each byte of each channel becomes. Kernels look the values up in table(), or use
/// terms that are known to give the same values, so no schedule can round them differently.
struct Normaliser {
  /// The libraries that Calotype matches round in different places.
  enum class Rule {
    /// (byte * scale - mean) / deviation, with the product in double. With a scale of 1/255, the
    /// result is torchvision's.
    scale_in_double,
    /// The same with the product in float, for the preset `blob`.
    scale_in_float,
    /// (byte - mean) * scale, as in OpenCV's blobFromImage.
    subtract_first,
  };

  Rule rule = Rule::scale_in_double;
  int channels = 1;
  double scale = 1;
  std::array<double, 4> mean = {};
  std::array<double, 4> deviation = {1, 1, 1, 1};

  [[nodiscard]] float value_of(int channel, int byte) const;
  /// (channels, 256), on the host.
  [[nodiscard]] Tensor table(DType dtype) const;
  /// (channels, 65536), for 16-bit samples.
  [[nodiscard]] Tensor wide_table(DType dtype) const;

  /// terms_or_table() of table().
  [[nodiscard]] Tensor quickest_table(DType dtype) const;
};

/// What a table's values are believed to be: (byte * scale - mean) / deviation.
struct Formula {
  double scale = 1;
  double mean = 0;
  double deviation = 1;
};

/// The (channels, 4) terms of generators/support/normalising.h, if some for these formulas give
/// every value of an f32 table. Otherwise the table.
Tensor terms_or_table(const Tensor& table, FunctionRef<Formula(int channel)> formula_of);

/// The type of the kernel that takes a result of terms_or_table(). Values that are looked up go out
/// as their bits.
DType word_for(const Tensor& table);

/// out[c, k] = table[c, samples[c, k]], on the host, with any strides. `table` is a wide_table().
void look_up_wide(const Tensor& out, const Tensor& samples, const Tensor& table);

Normaliser normaliser_of(const Recipe& recipe);

}  // namespace calotype
