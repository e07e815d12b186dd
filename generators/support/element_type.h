#pragma once

#include <Halide.h>

#include <string>

// The element types that a generator can be built for.
namespace calotype::generators {

/// The type for a value of a generator's `dtype` parameter: "u8", "i32", "f64" and so on.
inline Halide::Type element_type(const std::string& dtype) {
  const int bits = std::stoi(dtype.substr(1));
  if (dtype.starts_with('f')) {
    return Halide::Float(bits);
  }
  return dtype.starts_with('i') ? Halide::Int(bits) : Halide::UInt(bits);
}

}  // namespace calotype::generators
