#pragma once

#include <vector>

#include "runtime/dataset/store/stored_array.h"

namespace calotype {

/// Of the stored values, for each channel. Empty for a dataset without rows.
struct Moments {
  std::vector<double> means;
  std::vector<double> deviations;
};

/// Reads every row.
Moments moments_of(const StoredDataset& dataset);

}  // namespace calotype
