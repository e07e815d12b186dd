#include "runtime/loader/epoch_order.h"

#include <numeric>

#include "runtime/augment/chance.h"
#include "runtime/loader/sample_source.h"

namespace calotype {
namespace {

using augment::branch;

/// The first branch of the user's seed keeps the order and the draws apart.
enum Purpose : uint64_t { for_order, for_draws };

int ranks_sharing(bool is_given, const LoaderOptions& options) {
  return is_given && options.positions_are_dealt ? 1 : options.world_size;
}

}  // namespace

SampleId sample_id(uint64_t seed, int64_t epoch, int64_t position, uint32_t repeat) {
  return {position, branch(branch(branch(branch(seed, for_draws), epoch), position), repeat)};
}

int64_t samples_of_rank(int64_t count, bool is_given, const LoaderOptions& options) {
  const int ranks = ranks_sharing(is_given, options);
  const int64_t share = (count + ranks - 1) / ranks;
  return options.drop_last ? share - share % options.batch_size : share;
}

EpochOrder::EpochOrder(int64_t size, std::optional<std::span<const int64_t>> given, int64_t epoch,
                       const LoaderOptions& options)
    : seed_(options.seed), epoch_(epoch) {
  std::vector<uint32_t> all(given ? given->size() : size);
  std::vector<uint32_t> repeats;
  if (given) {
    std::vector<uint32_t> seen(size);
    for (size_t k = 0; k < all.size(); ++k) {
      all[k] = static_cast<uint32_t>(checked_position((*given)[k], size));
      repeats.push_back(seen[all[k]]++);
    }
  } else {
    std::iota(all.begin(), all.end(), 0);
    if (options.shuffle) {
      augment::Chance(branch(branch(seed_, for_order), epoch)).shuffle(all);
    }
  }
  const size_t ranks = ranks_sharing(given.has_value(), options);
  positions_.resize(samples_of_rank(std::ssize(all), given.has_value(), options));
  for (size_t k = 0; k < positions_.size(); ++k) {
    const size_t at = (options.rank % ranks + k * ranks) % all.size();
    positions_[k] = all[at];
    if (given) {
      repeats_.push_back(repeats[at]);
    }
  }
}

}  // namespace calotype
