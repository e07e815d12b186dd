#pragma once

#include <cstddef>
#include <span>

#include "calotype/core/function_ref.h"
#include "runtime/images/row_maker.h"

// Makes rows with a GPU: threads decode a batch of images, and one launch resizes the batch.
namespace calotype::detail {

/// What resize_in_batches() needs from a run. Both are called from any thread; `slot`
/// tells the threads apart, as in parallel_for().
struct BatchSteps {
  /// Gives the entry's picture to the sink. False if it has no need to, or cannot.
  FunctionRef<bool(size_t entry, int slot, PictureSink sink)> decode;
  /// Called for each entry, in rising order. `row` is empty for one that was not decoded.
  FunctionRef<void(size_t entry, int slot, std::span<const uint8_t> row)> store;
};

/// Makes the rows of the entries from `first` up to `end` on a GPU. The threads decode a batch
/// while the device resizes the one before. Returns the seconds spent launching and waiting for it.
double resize_in_batches(size_t first, size_t end, const Recipe& recipe, const Device& device,
                         int thread_count, const BatchSteps& steps);

}  // namespace calotype::detail
