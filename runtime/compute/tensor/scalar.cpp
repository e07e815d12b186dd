#include "calotype/tensor/scalar.h"

#include <fmt/core.h>

#include "calotype/core/error.h"

namespace calotype {

DType Scalar::default_dtype() const {
  if (std::holds_alternative<bool>(value_)) {
    return DType::boolean;
  }
  return std::holds_alternative<double>(value_) ? DType::f32 : DType::i64;
}

void Scalar::check_fits(DType dtype) const {
  if (!is_integer(dtype)) {
    return;
  }
  const uint64_t highest = UINT64_MAX >> (64 - 8 * size_of(dtype) + (is_unsigned(dtype) ? 0 : 1));
  const int64_t lowest = is_unsigned(dtype) ? 0 : -static_cast<int64_t>(highest) - 1;
  // The conversions below saturate, which would hide a float past 64 bits.
  const auto real = to<double>();
  const bool has_64_bits = default_dtype() != DType::f32 || (real >= -0x1p63 && real < 0x1p64);
  if (!has_64_bits || (real < 0 ? to<int64_t>() < lowest : to<uint64_t>() > highest)) {
    const auto text = std::visit([](auto value) { return fmt::format("{}", value); }, value_);
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} does not fit in {}", text, long_name(dtype)));
  }
}

}  // namespace calotype
