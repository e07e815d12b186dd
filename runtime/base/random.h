#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

// The random numbers of the loader. Users rely on them staying the same in every release.
namespace calotype {

/// SplitMix64's scrambler.
constexpr uint64_t scrambled(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

inline constexpr uint64_t golden_step = 0x9e3779b97f4a7c15;

/// A seed of its own for each number, such as each epoch or each step of a pipeline.
constexpr uint64_t branch(uint64_t seed, uint64_t number) {
  return scrambled(scrambled(seed + golden_step) ^ number);
}

class RandomStream {
 public:
  explicit RandomStream(uint64_t seed) : state_(seed) {}

  uint64_t bits() { return scrambled(state_ += golden_step); }
  /// From 0 to count - 1.
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % count); }
  /// From 0 to just under 1, in float32 as torch draws it.
  float share() { return static_cast<float>(bits() >> 40) * 0x1p-24F; }
  bool toss(double p) { return share() < p; }
  float between(float low, float high) { return low + share() * (high - low); }

  /// Two independent standard normal numbers.
  std::pair<float, float> normals() {
    const float radius = std::sqrt(-2 * std::log(1 - share()));
    const float angle = 2 * std::numbers::pi_v<float> * share();
    return {radius * std::cos(angle), radius * std::sin(angle)};
  }

  template <typename List>
  void shuffle(List& list) {
    for (auto left = static_cast<int64_t>(list.size()); left > 1; --left) {
      std::swap(list[left - 1], list[below(left)]);
    }
  }

 private:
  uint64_t state_;
};

}  // namespace calotype
