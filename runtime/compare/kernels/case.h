#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "calotype/ops/resize.h"
#include "runtime/compare/kernels/kernels.h"
#include "runtime/compare/measure/workload.h"

// Describes what a comparison measures.
namespace calotype::measure {

/// One kernel on inputs of one type and shape.
struct Case {
  Kernel kernel = Kernel::square;
  DType dtype = DType::f32;
  /// An array of one dimension has the height 1.
  Size output = {};
  /// The matrix that gather picks from, or the picture that is resized. For several pictures: all
  /// their bytes, as one row.
  Size source = {};
  Filter filter = Filter::linear;
  /// For gather: whole rows, and not pairs.
  bool rows = false;
  /// For resize: how many of the user's pictures; 0 for one of noise.
  int64_t pictures = 0;
  /// For resize: 1 to 4, interleaved.
  int64_t channels = 1;

  bool operator==(const Case&) const = default;

  /// Of the output.
  [[nodiscard]] int64_t elements() const {
    return output.width * output.height * channels * std::max<int64_t>(pictures, 1);
  }
  // As doubles, so that an absurd size can be refused.
  [[nodiscard]] double input_bytes() const;
  [[nodiscard]] double output_bytes() const;
  /// What it must read and write. Of gather's matrix, only the elements picked count.
  [[nodiscard]] double traffic() const;
};

/// "gather f64, 1,500,000 pairs from 7000x7000".
std::string title_of(const Case& what);

Subject subject_of(const Case& what);

/// The kernel's usual case, with about `elements` in its output: exactly, unless a resize would
/// have to be very thin for that. A resize's source is twice as wide and 1.5 times as tall.
Case case_with(Kernel kernel, int64_t elements);

}  // namespace calotype::measure
