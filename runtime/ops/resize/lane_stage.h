#pragma once

#include <HalideRuntime.h>

#include <span>

#include "calotype/core/image.h"
#include "runtime/dispatch/variants.h"
#include "runtime/ops/resize/lane_tables.h"

// The resize's horizontal pass by byte shuffles. Halide cannot shuffle by indices that are known
// only at run time, so the vector schedules call this pass as an extern stage.
namespace calotype::detail::lanes {

/// The same rule as calls_stage() in generators/resize/resize.cpp.
bool is_called_by(const Variant& variant);

/// Filters the rows that a band asks for.
struct Stage {
  const Tables& tables;
  /// Read in place, at `rows`. Without data, the rows come from the pipeline, as its gray.
  ImageView source;
  std::span<const int32_t> rows;

  int operator()(const halide_buffer_t& gray, const halide_buffer_t& band) const;

  /// For `nearest`, which has no vertical sums and so needs no pipeline: fills `output` from the
  /// source. `places` has each output row's entry of `rows`.
  void pick_rows(std::span<const int32_t> places, const MutableImageView& output) const;
};

}  // namespace calotype::detail::lanes
