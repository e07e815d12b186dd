#pragma once

#include "calotype/tensor/tensor.h"

// Measures the memory's bandwidth, and empties the caches.
namespace calotype::measure {

/// The bytes a second that threads() threads read and write in a copy too large for the caches.
/// It is a limit, so it is taken from the faster copies.
double measure_bandwidth();

/// Pushes everything else out of a device's caches.
class CacheFlusher {
 public:
  explicit CacheFlusher(const Device& device);
  /// Returns the bytes that went through the caches.
  [[nodiscard]] int64_t operator()() const;

 private:
  Tensor ballast_;
};

}  // namespace calotype::measure
