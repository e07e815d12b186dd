#pragma once

#include <vector>

#include "runtime/store/formats/stored_array.h"

// A dataset's mean and standard deviation.
namespace calotype {

/// Of the stored values, for each channel. Empty for a dataset without rows.
struct ChannelStats {
  std::vector<double> means;
  std::vector<double> deviations;
};

/// Reads every row.
ChannelStats channel_stats_of(const StoredDataset& dataset);

}  // namespace calotype
