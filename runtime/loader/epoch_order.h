#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "calotype/loader/loader.h"

// Which samples a rank gets in an epoch, and the seed of each.
namespace calotype {

struct SampleId {
  int64_t position = 0;
  uint64_t seed = 0;
};

/// `repeat` counts the earlier times that a sampler gave this position in this epoch.
SampleId sample_id(uint64_t seed, int64_t epoch, int64_t position, uint32_t repeat = 0);

/// How many of `count` samples this rank gets. `is_given` is for a sampler's positions.
int64_t samples_of_rank(int64_t count, bool is_given, const LoaderOptions& options);

class EpochOrder {
 public:
  /// Of all `size` images, or of the `given` positions among them.
  EpochOrder(int64_t size, std::optional<std::span<const int64_t>> given, int64_t epoch,
             const LoaderOptions& options);

  [[nodiscard]] int64_t epoch() const { return epoch_; }
  [[nodiscard]] int64_t size() const { return std::ssize(positions_); }
  [[nodiscard]] SampleId operator[](int64_t k) const {
    return sample_id(seed_, epoch_, positions_[k], repeats_.empty() ? 0 : repeats_[k]);
  }

 private:
  uint64_t seed_;
  int64_t epoch_;
  std::vector<uint32_t> positions_;
  std::vector<uint32_t> repeats_;
};

}  // namespace calotype
