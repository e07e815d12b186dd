#include "runtime/images/worker_team.h"

#include <algorithm>

#include "calotype/core/thread_pool.h"
#include "runtime/core/option_error.h"
#include "runtime/images/gpu_batches.h"

namespace calotype {

WorkerTeam::WorkerTeam(const ImageSettings& settings, size_t images) : settings_(settings) {
  if (settings.recipe.depth == 16 && !device_for(settings.schedule.kind).is_cpu()) {
    throw OptionError("<depth> 16 is resized on the CPU; choose another <schedule>");
  }
  while (workers_.size() < std::clamp<size_t>(images, 1, threads())) {
    workers_.emplace_back(settings, budget_);
  }
}

void WorkerTeam::make_rows(size_t first, size_t end, const RowSteps& steps) {
  if (const Device device = device_for(settings_.schedule.kind); !device.is_cpu()) {
    const auto decode = [&](size_t entry, int slot, PictureSink sink) {
      return steps.read(entry, slot,
                        [&](ByteSource& source) { workers_[slot].decode(source, sink); });
    };
    gpu_seconds_ += detail::resize_in_batches(first, end, settings_.recipe, device, size(),
                                              {decode, steps.store});
    return;
  }
  parallel_for(end - first, size(), [&](size_t k, int slot) {
    std::span<const uint8_t> row;
    const bool made = steps.read(
        first + k, slot, [&](ByteSource& source) { row = workers_[slot].make_row(source); });
    steps.store(first + k, slot, made ? row : std::span<const uint8_t>());
  });
}

DecoderCounts WorkerTeam::decoders() {
  DecoderCounts sum;
  for (ImageWorker& worker : workers_) {
    const DecoderCounts& counts = worker.reader().decoders();
    sum.baseline_jpeg += counts.baseline_jpeg;
    sum.progressive_jpeg += counts.progressive_jpeg;
    sum.png += counts.png;
    sum.library += counts.library;
  }
  return sum;
}

StageTimes WorkerTeam::times() {
  StageTimes sum{.resizing = gpu_seconds_};
  for (ImageWorker& worker : workers_) {
    const StageTimes& times = worker.reader().times();
    sum.reading += times.reading;
    sum.decoding += times.decoding;
    sum.resizing += times.resizing;
  }
  return sum;
}

}  // namespace calotype
