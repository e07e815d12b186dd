#pragma once

#include <Halide.h>

#include <algorithm>

// Generator parameters that trade generality for constants. 0 leaves each one open.
// docs/reference/generate.md describes them.
namespace calotype::generators {

struct VectorWidth {
  Halide::GeneratorParam<int> bytes{"vector_bytes", 0, 0, 64};

  /// The schedules need 16 to 64 bytes. Where the target has no vectors, LLVM takes them apart.
  [[nodiscard]] int lanes(const Halide::Type& type, const Halide::Target& target) const {
    const int natural = target.natural_vector_size(type) * type.bytes();
    return std::clamp<int>(bytes > 0 ? bytes : natural, 16, 64) / type.bytes();
  }
};

struct ElementwiseConstants {
  /// The planes are one dense row of this many elements.
  Halide::GeneratorParam<int> length{"length", 0, 0, 1 << 30};
  VectorWidth width;
  /// Vectors for each turn of the loop.
  Halide::GeneratorParam<int> unroll{"unroll", 0, 0, 16};
};

}  // namespace calotype::generators
