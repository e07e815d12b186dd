#pragma once

#include <deque>

#include "runtime/images/image_worker.h"

// The loop that makes many rows at once, on the CPU's threads or with a GPU.
namespace calotype {

/// What the loop needs from its caller. Both steps are called from any thread. `slot` tells the
/// threads apart, as in parallel_for().
struct RowSteps {
  /// Opens the entry's bytes and calls `work` with them. Returns false if the entry gets no row
  /// this way, such as after `work` has thrown for a damaged file.
  FunctionRef<bool(size_t entry, int slot, FunctionRef<void(ByteSource&)> work)> read;
  /// Called once for each entry, starting in rising order. `row` is empty if `read` gave false.
  FunctionRef<void(size_t entry, int slot, std::span<const uint8_t> row)> store;
};

/// An ImageWorker for each thread, and the memory budget that the workers share.
class WorkerTeam {
 public:
  /// For a job of `images` images, so that a small job starts few threads.
  WorkerTeam(const ImageSettings& settings, size_t images);

  /// Makes the rows of the entries from `first` up to `end`, where the settings' schedule says.
  void make_rows(size_t first, size_t end, const RowSteps& steps);

  [[nodiscard]] int size() const { return static_cast<int>(workers_.size()); }
  [[nodiscard]] ImageWorker& operator[](int slot) { return workers_[slot]; }
  /// Summed over the workers.
  [[nodiscard]] StageTimes times();
  [[nodiscard]] DecoderCounts decoders();

 private:
  ImageSettings settings_;
  MemoryBudget budget_{decoding_budget};
  std::deque<ImageWorker> workers_;
  double gpu_seconds_ = 0;
};

}  // namespace calotype
