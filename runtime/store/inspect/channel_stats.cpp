#include "runtime/store/inspect/channel_stats.h"

#include <cerrno>
#include <cmath>
#include <cstring>

#include "calotype/tensor/half.h"

namespace calotype {
namespace {

struct Sums {
  double values = 0;
  double squares = 0;
};

/// `step` is a constant so that the loop can use vectors.
template <typename Stored, typename Sum, size_t step, typename Widen>
Sums sums_of(const uint8_t* first, size_t count, const Widen& widen) {
  // Few enough that 32 bits hold the squares of bytes.
  constexpr size_t block = 1 << 16;
  Sums total;
  for (size_t begin = 0; begin < count; begin += block) {
    Sum values = 0;
    Sum squares = 0;
    for (size_t k = begin; k < std::min(begin + block, count); ++k) {
      Stored stored;
      std::memcpy(&stored, first + k * step * sizeof(Stored), sizeof(Stored));
      const Sum value = widen(stored);
      values += value;
      squares += value * value;
    }
    total = {total.values + values, total.squares + squares};
  }
  return total;
}

template <size_t step>
Sums sums_of(DType dtype, const uint8_t* first, size_t count) {
  if (dtype == DType::u8) {
    return sums_of<uint8_t, uint32_t, step>(first, count, std::identity());
  }
  if (dtype == DType::u16) {
    return sums_of<uint16_t, double, step>(first, count, std::identity());
  }
  if (dtype == DType::f32) {
    return sums_of<float, double, step>(first, count, std::identity());
  }
  static const std::vector<float> halves = [] {
    std::vector<float> values;
    for (Half half; values.size() <= UINT16_MAX; ++half.bits) {
      values.push_back(static_cast<float>(static_cast<double>(half)));
    }
    return values;
  }();
  return sums_of<uint16_t, double, step>(first, count, [](uint16_t bits) { return halves[bits]; });
}

}  // namespace

ChannelStats channel_stats_of(const StoredDataset& dataset) {
  const Recipe& recipe = dataset.recipe;
  const size_t rows = dataset.store.index.rows.size();
  const size_t pixels = size_t{1} * recipe.width * recipe.height;
  const size_t channels = recipe.channels();
  const bool interleaved = channels > 1 && recipe.layout == Layout::hwc;
  // For each row, so that the result does not depend on the threads.
  std::vector<Sums> sums(rows * channels);
  dataset.store.for_each_row(
      rows, recipe.row_bytes(), [&](size_t row, std::span<const uint8_t> bytes) {
        if (bytes.empty()) {
          throw file_failure("read", dataset.path, EIO);
        }
        for (size_t c = 0; c < channels; ++c) {
          const uint8_t* first = &bytes[c * (interleaved ? 1 : pixels) * size_of(recipe.dtype)];
          sums[row * channels + c] = interleaved ? sums_of<3>(recipe.dtype, first, pixels)
                                                 : sums_of<1>(recipe.dtype, first, pixels);
        }
      });
  ChannelStats stats;
  const auto count = static_cast<double>(rows * pixels);
  for (size_t c = 0; c < channels && rows > 0; ++c) {
    Sums total;
    for (size_t k = c; k < sums.size(); k += channels) {
      total = {total.values + sums[k].values, total.squares + sums[k].squares};
    }
    const double mean = total.values / count;
    stats.means.push_back(mean);
    stats.deviations.push_back(std::sqrt(std::max(total.squares / count - mean * mean, 0.0)));
  }
  return stats;
}

}  // namespace calotype
