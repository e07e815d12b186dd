#pragma once

#include <Halide.h>

#include <algorithm>

// Parameters that several generators share. Where the default is 0, another value bakes a constant
// in; docs/reference/generate.md describes those.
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
  Halide::GeneratorParam<int> unroll{"unroll", 2, 1, 16};
  /// Of the output, for each task of a thread.
  Halide::GeneratorParam<int> task_bytes{"task_bytes", 256 << 10, 64, 1 << 30};
  /// For operands whose rows are not dense: a tile's sides, and the tiles in a task.
  Halide::GeneratorParam<int> tile_width{"tile_width", 128, 1, 1 << 16};
  Halide::GeneratorParam<int> tile_height{"tile_height", 64, 1, 1 << 16};
  Halide::GeneratorParam<int> task_tiles{"task_tiles", 32, 1, 1 << 16};
};

}  // namespace calotype::generators
