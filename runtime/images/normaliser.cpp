#include "runtime/images/normaliser.h"

#include <algorithm>

#include "calotype/tensor/factories.h"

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
