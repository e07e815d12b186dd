#pragma once

#include <array>
#include <vector>

#include "calotype/dataset/recipe.h"
#include "calotype/tensor/tensor.h"

// The one place where samples become a network's numbers.
namespace calotype {

/// Says what each sample of each channel becomes. It is a list of single operations, because the
/// libraries that Calotype matches round in different places.
struct Normaliser {
  enum class Operation { multiply, multiply_in_double, subtract, divide, limit };

  /// It computes in float32, and rounds to `result`.
  struct Step {
    Operation operation;
    /// For each channel of the output.
    std::array<double, 4> operands;
    DType result = DType::f32;
  };

  /// u8 or u16.
  DType samples = DType::u8;
  std::vector<Step> steps = {};

  void add(Operation operation, double operand, DType result = DType::f32) {
    steps.push_back({operation, {operand, operand, operand, operand}, result});
  }

  [[nodiscard]] DType dtype() const { return steps.empty() ? samples : steps.back().result; }

  /// The result for a value that comes in before `first_step`.
  [[nodiscard]] float value_of(float value, int channel, size_t first_step = 0) const;

  /// (channels, 256), or (channels, 65536) for u16. Empty if the samples stay as they are.
  [[nodiscard]] Tensor table(int channels) const;

  /// For the CPU: the terms that pack() takes, if they give every value of table(). Otherwise that.
  [[nodiscard]] Tensor quickest_table(int channels) const;
};

/// How a plan's picture is written out. Many plans share one.
struct OutputFormat {
  OutputFormat(Normaliser values, int channels, Layout order, bool swaps = false)
      : normaliser(std::move(values)),
        table(normaliser.quickest_table(channels)),
        layout(order),
        swaps_red_and_blue(swaps) {}

  Normaliser normaliser;
  Tensor table;
  Layout layout;
  bool swaps_red_and_blue;
};

}  // namespace calotype
