#include "runtime/plan/normaliser.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "calotype/tensor/factories.h"

namespace calotype {
namespace {

float stored_as(DType dtype, double value) {
  const auto single = static_cast<float>(is_float(dtype) ? value : std::trunc(value));
  return dtype == DType::f16 ? static_cast<float>(static_cast<double>(Half(single))) : single;
}

float result_of(const Normaliser::Step& step, int channel, float value) {
  const double operand = step.operands.at(channel);
  switch (step.operation) {
    case Normaliser::Operation::multiply:
      return value * static_cast<float>(operand);
    case Normaliser::Operation::multiply_in_double:
      return static_cast<float>(value * operand);
    case Normaliser::Operation::subtract:
      return value - stored_as(step.result, operand);
    case Normaliser::Operation::divide:
      return value / stored_as(step.result, operand);
    default:
      return std::clamp(value, static_cast<float>(-operand), static_cast<float>(operand));
  }
}

/// Fills in a channel's terms, and says whether they give these 256 values.
bool find_terms(const Normaliser& normaliser, int channel, const float* values, float* terms) {
  using enum Normaliser::Operation;
  double scale = 1;
  std::optional<float> mean;
  float deviation = 1;
  for (const auto& [operation, operands, result] : normaliser.steps) {
    const double operand = operands.at(channel);
    if (operation == subtract) {
      mean = static_cast<float>(operand);
    } else if (operation == divide && mean) {
      deviation = static_cast<float>(operand);
    } else if (operation != limit) {
      scale = operation == divide ? scale / operand : scale * operand;
    }
  }
  const auto is_exact = [&](float high, float low) {
    std::ranges::copy(std::array{high, low, mean.value_or(0), deviation}, terms);
    bool same = true;
    for (int byte = 0; byte < 256; ++byte) {
      const auto x = static_cast<float>(byte);
      same = same && std::bit_cast<uint32_t>((x * high + x * low - terms[2]) / deviation) ==
                         std::bit_cast<uint32_t>(values[byte]);
    }
    return same;
  };
  // A byte times 16 bits of the scale is exact, so a second product can stand in for a double.
  const auto single = static_cast<float>(scale);
  const auto high = std::bit_cast<float>(std::bit_cast<uint32_t>(single) & 0xffffff00);
  return is_exact(single, 0) || is_exact(high, static_cast<float>(scale - high));
}

}  // namespace

float Normaliser::value_of(float value, int channel, size_t first_step) const {
  value = stored_as(first_step == 0 ? samples : steps[first_step - 1].result, value);
  for (const Step& step : std::span(steps).subspan(first_step)) {
    value = stored_as(step.result, result_of(step, channel, value));
  }
  return value;
}

Tensor Normaliser::table(int channels) const {
  if (!is_float(dtype())) {
    return {};
  }
  const int count = samples == DType::u16 ? 65536 : 256;
  const Tensor floats = empty({channels, count}, DType::f32);
  for (int c = 0; c < channels; ++c) {
    const std::span values(floats[c].data<float>(), count);
    std::iota(values.begin(), values.end(), 0.0F);
    for (const Step& step : steps) {
      for (float& value : values) {
        value = stored_as(step.result, result_of(step, c, value));
      }
    }
  }
  return floats.to(dtype());
}

Tensor Normaliser::quickest_table(int channels) const {
  const Tensor values = table(channels);
  if (samples != DType::u8 || dtype() != DType::f32) {
    return values;
  }
  const Tensor terms = empty({channels, 4}, DType::f32);
  for (int c = 0; c < channels; ++c) {
    if (!find_terms(*this, c, values[c].data<const float>(), terms[c].data<float>())) {
      return values;
    }
  }
  return terms;
}

}  // namespace calotype
