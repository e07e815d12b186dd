#pragma once

#include <cstdint>

#include "calotype/core/api.h"

// The element of an f16 tensor.
namespace calotype {

/// An IEEE 754 16-bit float, for storing and converting. It has no arithmetic.
struct CALOTYPE_API Half {
  uint16_t bits = 0;

  Half() = default;
  /// Rounds to nearest, ties to even.
  explicit Half(double value);
  explicit operator double() const;
};

}  // namespace calotype
