#include "runtime/augment/values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "calotype/tensor/factories.h"
#include "calotype/tensor/half.h"
#include "runtime/core/option_error.h"

namespace calotype::augment {
namespace {

/// torch computes in float32, and rounds to the tensor's type after each operation.
float stored_as(DType dtype, double value) {
  const auto single = static_cast<float>(is_float(dtype) ? value : std::trunc(value));
  return dtype == DType::f16 ? static_cast<float>(static_cast<double>(Half(single))) : single;
}

double for_channel(const std::vector<double>& numbers, int channel) {
  return numbers[channel % numbers.size()];
}

}  // namespace

void Values::add(const Step& step) {
  const auto* cast = std::get_if<transforms::ToDtype>(&step);
  const DType otherwise = std::holds_alternative<transforms::ToTensor>(step) ? DType::f32 : dtype();
  if (are_wide() && cast != nullptr && cast->dtype == DType::u8) {
    throw OptionError("with <depth> 16, ToDtype makes floats; for bytes, give <depth> 8");
  }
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
  const double brightest = are_wide() ? 65535 : 255;
  value = stored_as(dtypes_[done], value);
  for (size_t k = done; k < steps_.size(); ++k) {
    const DType dtype = dtypes_[k + 1];
    if (std::holds_alternative<transforms::ToTensor>(steps_[k])) {
      value /= static_cast<float>(brightest);
    } else if (const auto* cast = std::get_if<transforms::ToDtype>(&steps_[k])) {
      value *= cast->scale && !is_float(dtypes_[k]) && is_float(dtype)
                   ? static_cast<float>(1 / brightest)
                   : 1;
    } else if (const auto* normalize = std::get_if<transforms::Normalize>(&steps_[k])) {
      value = stored_as(dtype, value - stored_as(dtype, for_channel(normalize->mean, channel)));
      value /= stored_as(dtype, for_channel(normalize->std, channel));
    }
    value = stored_as(dtype, value);
  }
  return value;
}

Formula Values::formula(int channel) const {
  Formula formula;
  for (const Step& step : steps_) {
    const auto* cast = std::get_if<transforms::ToDtype>(&step);
    if (std::holds_alternative<transforms::ToTensor>(step) || (cast != nullptr && cast->scale)) {
      formula.scale = 1.0 / 255;
    } else if (const auto* normalize = std::get_if<transforms::Normalize>(&step)) {
      formula.mean = for_channel(normalize->mean, channel);
      formula.deviation = for_channel(normalize->std, channel);
    }
  }
  return formula;
}

Tensor Values::table(int channels) const {
  const int count = are_wide() ? 65536 : 256;
  const Tensor table = empty({channels, count}, DType::f32);
  auto* const entries = table.data<float>();
  for (int k = 0; k < count * channels; ++k) {
    entries[k] = finish(static_cast<float>(k % count), k / count, 0);
  }
  if (are_wide()) {
    return table.to(dtype());
  }
  return terms_or_table(table.to(dtype()), [this](int channel) { return formula(channel); });
}

}  // namespace calotype::augment
