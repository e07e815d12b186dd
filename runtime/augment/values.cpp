#include "runtime/augment/values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "calotype/tensor/factories.h"
#include "calotype/tensor/half.h"

namespace calotype::augment {
namespace {

constexpr auto reciprocal_of_255 = static_cast<float>(1.0 / 255);

/// torch computes in float32, and rounds to the tensor's type after each operation.
float stored_as(DType dtype, double value) {
  const auto single = static_cast<float>(dtype == DType::u8 ? std::trunc(value) : value);
  return dtype == DType::f16 ? static_cast<float>(static_cast<double>(Half(single))) : single;
}

double for_channel(const std::vector<double>& numbers, int channel) {
  return numbers[channel % numbers.size()];
}

}  // namespace

void Values::add(const Step& step) {
  const auto* cast = std::get_if<transforms::ToDtype>(&step);
  const DType otherwise = std::holds_alternative<transforms::ToTensor>(step) ? DType::f32 : dtype();
  steps_.push_back(step);
  dtypes_.push_back(cast != nullptr ? cast->dtype : otherwise);
}

bool Values::suit(int channels) const {
  return std::ranges::all_of(steps_, [&](const Step& step) {
    const auto* normalize = std::get_if<transforms::Normalize>(&step);
    return normalize == nullptr ||
           std::cmp_less_equal(std::max(normalize->mean.size(), normalize->std.size()), channels);
  });
}

float Values::finish(float value, int channel, size_t done) const {
  value = stored_as(dtypes_[done], value);
  for (size_t k = done; k < steps_.size(); ++k) {
    const DType dtype = dtypes_[k + 1];
    if (std::holds_alternative<transforms::ToTensor>(steps_[k])) {
      value /= 255;
    } else if (const auto* cast = std::get_if<transforms::ToDtype>(&steps_[k])) {
      value *= cast->scale && dtypes_[k] == DType::u8 && dtype != DType::u8 ? reciprocal_of_255 : 1;
    } else if (const auto* normalize = std::get_if<transforms::Normalize>(&steps_[k])) {
      value = stored_as(dtype, value - stored_as(dtype, for_channel(normalize->mean, channel)));
      value /= stored_as(dtype, for_channel(normalize->std, channel));
    }
    value = stored_as(dtype, value);
  }
  return value;
}

Tensor Values::terms(int channels) const {
  // Two products give byte / 255 exactly, and spare a division.
  constexpr float high = 257.0F / 65536;
  constexpr auto low = static_cast<float>(1.0 / 255 - high);
  const Tensor all = empty({channels, 4}, DType::f32);
  for (int c = 0; c < channels; ++c) {
    std::array<float, 4> terms = {1, 0, 0, 1};
    for (const Step& step : steps_) {
      if (std::holds_alternative<transforms::ToTensor>(step)) {
        terms = {high, low, 0, 1};
      } else if (const auto* cast = std::get_if<transforms::ToDtype>(&step)) {
        terms[0] = cast->scale && terms[0] == 1 ? reciprocal_of_255 : terms[0];
      } else if (const auto* normalize = std::get_if<transforms::Normalize>(&step)) {
        terms[2] = static_cast<float>(for_channel(normalize->mean, c));
        terms[3] = static_cast<float>(for_channel(normalize->std, c));
      }
    }
    std::ranges::copy(terms, all[c].data<float>());
  }
  return all;
}

Tensor Values::table(int channels) const {
  const Tensor table = empty({channels, 256}, DType::f32);
  const Tensor guess = terms(channels);
  bool terms_are_exact = dtype() == DType::f32;
  for (int c = 0; c < channels; ++c) {
    const float* term = guess[c].data<float>();
    auto* entries = table[c].data<float>();
    for (int byte = 0; byte < 256; ++byte) {
      const auto value = static_cast<float>(byte);
      entries[byte] = finish(value, c, 0);
      terms_are_exact &= entries[byte] == (value * term[0] + value * term[1] - term[2]) / term[3];
    }
  }
  return terms_are_exact ? guess : table.to(dtype());
}

}  // namespace calotype::augment
