#pragma once

#include "calotype/core/image.h"
#include "calotype/dispatch/schedule.h"
#include "runtime/portable/resize_tables.h"

// A filter without antialiasing reads few of a strong shrink's pixels. The kernel `sample` first
// gathers those into a small picture, and the resize then runs on that.
namespace calotype::detail {

struct Sampling {
  /// Source pixels in a row for each output.
  int run = 1;
  /// The first of each run, in bytes of a gray row and of an RGB one.
  std::vector<int32_t> gray_starts = {};
  std::vector<int32_t> rgb_starts = {};
  std::vector<int32_t> rows = {};
  /// For the small picture. With the method `nearest`, they only copy it.
  ResizeTables tables;

  [[nodiscard]] size_t size() const { return tables.size() + gray_starts.size(); }
};

bool sampling_pays(const ResizeTables& tables, const ResizeShape& shape, int channels);

/// Only where that pays.
Sampling make_sampling(Filter filter, const ResizeShape& shape);

/// Fills `small`, which has the source's channels, a run for each start, and a row for each row.
void sample(const Sampling& sampling, const ImageView& source, const MutableImageView& small,
            const Schedule& schedule);

}  // namespace calotype::detail
