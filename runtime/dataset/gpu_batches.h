#pragma once

#include <cstddef>

#include "calotype/core/function_ref.h"
#include "calotype/dataset/loader.h"
#include "calotype/ops/resize_gpu.h"

namespace calotype::detail {

/// What resize_in_batches() needs from a run. Both are called from any thread; `slot`
/// tells the threads apart, as in parallel_for().
struct BatchSteps {
  /// Gives the entry's picture to the sink. False if the entry is skipped after all.
  FunctionRef<bool(size_t entry, int slot, PictureSink sink)> decode;
  /// Called for each entry, in rising order. `image` has no data for a skipped one.
  FunctionRef<void(size_t entry, int slot, const ImageView& image)> store;
};

/// Resizes `count` entries on a GPU, one launch to a batch. The threads decode a batch
/// while the device resizes the one before. Returns the seconds spent launching and waiting for it.
double resize_in_batches(size_t count, const Recipe& recipe, const Device& device, int thread_count,
                         const BatchSteps& steps);

}  // namespace calotype::detail
