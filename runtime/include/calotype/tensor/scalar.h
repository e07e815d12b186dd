#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <variant>

#include "calotype/core/api.h"
#include "calotype/tensor/dtype.h"

// One number of any element type, and the casts between the types.
namespace calotype {
namespace detail {

/// A cast that is defined for every value. Integers wrap. Floats become integers by dropping the
/// fraction; those out of range give the nearest limit, and NaN gives 0.
template <Element To, Element From>
To convert(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (std::same_as<From, Half>) {
    return convert<To>(static_cast<double>(value));
  } else if constexpr (std::same_as<To, Half>) {
    return Half(static_cast<double>(value));
  } else if constexpr (std::floating_point<From> && is_integer(dtype_of<To>)) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) {
      return Limits::max();
    }
    return std::isnan(value) ? 0 : static_cast<To>(std::max(value, From{Limits::min()}));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
  }
}

}  // namespace detail

/// One number of any type, kept exactly.
class CALOTYPE_API Scalar {
 public:
  template <Element T>
  Scalar(T value) {  // NOLINT(misc-explicit-constructor): any number will do
    if constexpr (std::same_as<T, bool>) {
      value_ = value;
    } else if constexpr (std::signed_integral<T>) {
      value_ = int64_t{value};
    } else if constexpr (std::unsigned_integral<T>) {
      value_ = uint64_t{value};
    } else {
      value_ = static_cast<double>(value);
    }
  }

  /// What PyTorch would store it as: bool, int64 or float32.
  [[nodiscard]] DType default_dtype() const;
  /// Throws if `dtype` is an integer type whose range does not hold the number.
  void check_fits(DType dtype) const;

  template <Element T>
  [[nodiscard]] T to() const {
    return std::visit([](auto value) { return detail::convert<T>(value); }, value_);
  }

 private:
  std::variant<bool, int64_t, uint64_t, double> value_;
};

}  // namespace calotype
