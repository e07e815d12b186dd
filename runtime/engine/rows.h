#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/engine/engine.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/picture_reader.h"

// The engine's work for prep and load: a recipe's rows, made on the CPU's threads or with a GPU.
namespace calotype {

/// With a GPU, the threads decode and upload, and one of them resizes a batch at a time meanwhile.
class RowMaker {
 public:
  /// `out`, if it is given, has a row for each task, and the rows are made there.
  RowMaker(const ImageSettings& settings, size_t tasks, const Tensor& out = {});

  /// Calls `make` for each task, which gives it a row by decode() or room_for(), or leaves it none.
  void run(FunctionRef<void(size_t task, int slot)> make, Sink sink = {});

  /// Errors give the cause, and leave the source's name to the caller.
  void decode(size_t task, int slot, ByteSource& source);
  /// For a row that is copied from elsewhere.
  std::span<uint8_t> room_for(size_t task);
  /// For the sink's write(). Empty if the task has no row.
  [[nodiscard]] std::span<const uint8_t> row_of(size_t task) const;

  /// A small job starts few.
  [[nodiscard]] int threads() const { return static_cast<int>(workers_.size()); }
  /// Tasks that are held at once have different remainders by it.
  [[nodiscard]] size_t lead() const { return held_.size(); }
  [[nodiscard]] const PictureReader& reader(int slot) const { return workers_[slot].reader; }

  /// Fills in the times, the decoders, and if a picture was resized, the schedule with its reason.
  void add_up(PrepSummary& summary) const;

 private:
  struct Worker {
    Worker(const ImageSettings& settings, MemoryBudget& budget)
        : reader(settings, budget), workspace(settings.schedule) {}

    PictureReader reader;
    Workspace workspace;
    /// The caller would take a GPU's failure for the file's, and skip the file.
    std::exception_ptr device_failure;
  };

  struct Held {
    std::shared_ptr<const Tensor> row;
    std::unique_ptr<PlannedPicture> uploaded;
  };

  const Tensor& row_for(size_t task);
  void resize_on_gpu(size_t first, size_t end);

  ImageSettings settings_;
  Device device_;
  size_t tasks_;
  Tensor out_;
  std::shared_ptr<const OutputFormat> format_;
  MemoryBudget budget_{decoding_budget};
  std::deque<Worker> workers_;
  size_t group_ = 1;
  std::vector<Held> held_;
  /// The latest is used first, since it may still be in a cache.
  std::vector<std::shared_ptr<const Tensor>> spare_rows_;
  std::mutex spares_mutex_;
  double gpu_seconds_ = 0;
};

}  // namespace calotype
