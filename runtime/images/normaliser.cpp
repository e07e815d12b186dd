#include "runtime/images/normaliser.h"

#include <algorithm>
#include <bit>

#include <limits>
#include "calotype/tensor/factories.h"
#include "runtime/ops/operands.h"

namespace calotype {

float Normaliser::value_of(int channel, int byte) const {
  const auto narrow = [](auto number) { return static_cast<float>(number); };
  if (rule == Rule::subtract_first) {
    return (narrow(byte) - narrow(mean[channel])) * narrow(scale);
  }
  const float scaled =
      rule == Rule::scale_in_float ? narrow(byte) * narrow(scale) : narrow(byte * scale);
  return (scaled - narrow(mean[channel])) / narrow(deviation[channel]);
}

Tensor Normaliser::table(DType dtype) const {
  const Tensor floats = empty({channels, 256}, DType::f32);
  auto* const values = floats.data<float>();
  for (int k = 0; k < 256 * channels; ++k) {
    values[k] = value_of(k / 256, k % 256);
  }
  return floats.to(dtype);
}

Tensor Normaliser::wide_table(DType dtype) const {
  // The brightest samples are past the largest half, but within its rounding.
  const float largest = dtype == DType::f16 ? 65504 : std::numeric_limits<float>::max();
  const Tensor floats = empty({channels, 65536}, DType::f32);
  auto* const values = floats.data<float>();
  for (int k = 0; k < 65536 * channels; ++k) {
    values[k] = std::clamp(value_of(k / 65536, k % 65536), -largest, largest);
  }
  return floats.to(dtype);
}

void look_up_wide(const Tensor& out, const Tensor& samples, const Tensor& table) {
  const auto look_up = [&]<typename Word>(Word) {
    const int64_t count = out.size(1);
    const int64_t to_step = out.stride(1);
    const int64_t from_step = samples.stride(1);
    for (int64_t c = 0; c < out.size(0); ++c) {
      auto* to = static_cast<Word*>(out[c].data_ptr());
      const auto* from = samples[c].data<const uint16_t>();
      const auto* values = static_cast<const Word*>(table[c].data_ptr());
      for (int64_t k = 0; k < count; ++k) {
        to[k * to_step] = values[from[k * from_step]];
      }
    }
  };
  table.dtype() == DType::f32 ? look_up(float()) : look_up(uint16_t());
}

Tensor Normaliser::quickest_table(DType dtype) const {
  return terms_or_table(table(dtype), [&](int c) { return Formula{scale, mean[c], deviation[c]}; });
}

Tensor terms_or_table(const Tensor& table, FunctionRef<Formula(int channel)> formula_of) {
  if (table.dtype() != DType::f32) {
    return table;
  }
  const Tensor all = empty({table.size(0), 4}, DType::f32);
  for (int c = 0; c < table.size(0); ++c) {
    const Formula formula = formula_of(c);
    const auto single = static_cast<float>(formula.scale);
    const auto mean = static_cast<float>(formula.mean);
    const auto deviation = static_cast<float>(formula.deviation);
    const auto* values = table[c].data<const float>();
    const auto is_exact = [&](float high, float low) {
      std::ranges::copy(std::array{high, low, mean, deviation}, all[c].data<float>());
      bool same = true;
      for (int byte = 0; byte < 256; ++byte) {
        const auto x = static_cast<float>(byte);
        same = same && std::bit_cast<uint32_t>((x * high + x * low - mean) / deviation) ==
                           std::bit_cast<uint32_t>(values[byte]);
      }
      return same;
    };
    // A byte times 16 bits of the scale is exact, so a second product can stand in for a double.
    const auto high = std::bit_cast<float>(std::bit_cast<uint32_t>(single) & 0xffffff00);
    if (!is_exact(single, 0) && !is_exact(high, static_cast<float>(formula.scale - high))) {
      return table;
    }
  }
  return all;
}

DType word_for(const Tensor& table) {
  return table.size(1) == 4 ? DType::f32 : detail::integer_dtype(table.element_size(), false);
}

Normaliser normaliser_of(const Recipe& recipe) {
  using Rule = Normaliser::Rule;
  Normaliser normaliser{
      recipe.preset == Preset::blob ? Rule::scale_in_float : Rule::scale_in_double,
      recipe.channels(), recipe.scale};
  std::ranges::copy(recipe.mean, normaliser.mean.begin());
  std::ranges::copy(recipe.std, normaliser.deviation.begin());
  return normaliser;
}

}  // namespace calotype
