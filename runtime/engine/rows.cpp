#include "runtime/engine/rows.h"

#include <algorithm>
#include <utility>

#include "calotype/core/thread_pool.h"
#include "calotype/tensor/factories.h"
#include "runtime/base/option_error.h"
#include "runtime/base/stopwatch.h"
#include "runtime/compute/gpu/gpu.h"
#include "runtime/compute/tensor/slabs.h"
#include "runtime/plan/recipes.h"

namespace calotype {

RowMaker::RowMaker(const ImageSettings& settings, size_t tasks, const Tensor& out)
    : settings_(settings),
      device_(device_for(settings.schedule.kind)),
      tasks_(tasks),
      out_(out),
      format_(output_format_of(settings.recipe)) {
  if (settings.recipe.depth == 16 && !device_.is_cpu()) {
    throw OptionError("<depth> 16 is resized on the CPU; choose another <schedule>");
  }
  while (workers_.size() < std::clamp<size_t>(tasks, 1, calotype::threads())) {
    workers_.emplace_back(settings, budget_);
  }
  group_ = device_.is_cpu() ? 1 : std::max(32, 8 * threads());
  held_.resize(std::min(tasks, device_.is_cpu() ? 1024 + workers_.size() : 2 * group_));
}

void RowMaker::run(FunctionRef<void(size_t, int)> make, Sink sink) {
  // How far the other threads may run ahead of one slow image.
  int64_t most_bytes = 32 << 20;
  std::optional<StreamGuard> default_stream;
  if (!device_.is_cpu()) {
    // The pool's threads work on the default stream, so this one must too.
    default_stream.emplace(device_, nullptr);
    most_bytes = std::min<int64_t>(
        static_cast<int64_t>(detail::gpu_of(device_).info().memory_bytes / 4), int64_t{1} << 30);
    sink.group = group_;
    sink.order = [this, order = std::move(sink.order)](size_t first, size_t end) {
      resize_on_gpu(first, end);
      order ? order(first, end) : void();
    };
  }
  if (sink.write) {
    sink.write = [this, write = std::move(sink.write)](size_t task, int slot) {
      write(task, slot);
      if (auto row = std::move(held_[task % lead()].row); row && device_.is_cpu()) {
        const std::scoped_lock lock(spares_mutex_);
        spare_rows_.push_back(std::move(row));
      }
    };
  }
  Engine engine(threads(), {most_bytes, lead()});
  engine.add(tasks_, [&](size_t task, int slot) -> int64_t {
    make(task, slot);
    if (const std::exception_ptr failure = std::exchange(workers_[slot].device_failure, nullptr)) {
      std::rethrow_exception(failure);
    }
    const auto& [row, uploaded] = held_[task % lead()];
    return (uploaded ? uploaded->pixels.nbytes() : 0) +
           (uploaded || row ? settings_.recipe.row_bytes() : 0);
  });
  engine.run(std::move(sink));
}

void RowMaker::decode(size_t task, int slot, ByteSource& source) {
  Worker& worker = workers_[slot];
  const auto planner = [&](Size size) {
    Plan plan(size, settings_.recipe.channels(), format_);
    frame(plan, settings_.recipe);
    return plan;
  };
  worker.reader.read(source, planner, [&](const Plan& plan, const Pixels& pixels) {
    if (device_.is_cpu()) {
      execute(plan, pixels, worker.workspace,
              out_.numel() > 0 ? out_[static_cast<int64_t>(task)] : row_for(task));
      return;
    }
    try {
      held_[task % lead()].uploaded = std::make_unique<PlannedPicture>(
          PlannedPicture{plan, pixels.tensor().to(device_), pixels.luma});
    } catch (...) {
      worker.device_failure = std::current_exception();
    }
  });
}

const Tensor& RowMaker::row_for(size_t task) {
  std::shared_ptr<const Tensor>& row = held_[task % lead()].row;
  if (const std::scoped_lock lock(spares_mutex_); !row && !spare_rows_.empty()) {
    row = std::move(spare_rows_.back());
    spare_rows_.pop_back();
  }
  if (!row) {
    row = std::make_shared<const Tensor>(empty(settings_.recipe.shape(1), settings_.recipe.dtype));
  }
  return *row;
}

std::span<uint8_t> RowMaker::room_for(size_t task) {
  const Tensor& row = row_for(task);
  return {static_cast<uint8_t*>(row.data_ptr()), static_cast<size_t>(row.nbytes())};
}

std::span<const uint8_t> RowMaker::row_of(size_t task) const {
  const std::shared_ptr<const Tensor>& row = held_[task % lead()].row;
  return row ? bytes_of(*row) : std::span<const uint8_t>();
}

void RowMaker::resize_on_gpu(size_t first, size_t end) {
  std::vector<PlannedPicture> pictures;
  std::vector<size_t> owners;
  for (size_t task = first; task < end; ++task) {
    if (const std::unique_ptr<PlannedPicture> picture = std::move(held_[task % lead()].uploaded)) {
      pictures.push_back(std::move(*picture));
      owners.push_back(task);
    }
  }
  if (pictures.empty()) {
    return;
  }
  const Stopwatch watch;
  const Recipe& recipe = settings_.recipe;
  const Tensor made = empty(recipe.shape(std::ssize(pictures)), {recipe.dtype, device_});
  execute_batch(pictures, made, {});
  if (out_.numel() > 0) {
    out_.slice(0, static_cast<int64_t>(first), static_cast<int64_t>(end)).copy_(made);
  } else {
    const Tensor rows = made.cpu();
    for (int64_t k = 0; k < rows.size(0); ++k) {
      held_[owners[k] % lead()].row = std::make_shared<const Tensor>(rows[k]);
    }
  }
  gpu_seconds_ += watch.seconds();
}

void RowMaker::add_up(PrepSummary& summary) const {
  summary.times.resizing += gpu_seconds_;
  std::optional<Pick> resized_by;
  if (!device_.is_cpu()) {
    resized_by = Pick{.schedule = settings_.schedule};
  }
  for (const Worker& worker : workers_) {
    for (const auto stage : {&StageTimes::reading, &StageTimes::decoding, &StageTimes::resizing}) {
      summary.times.*stage += worker.reader.times().*stage;
    }
    for (const auto path : {&DecoderCounts::baseline_jpeg, &DecoderCounts::progressive_jpeg,
                            &DecoderCounts::png, &DecoderCounts::library}) {
      summary.decoders.*path += worker.reader.decoders().*path;
    }
    resized_by = resized_by ? resized_by : worker.workspace.resized_by;
  }
  if (resized_by) {
    summary.schedule = resized_by->schedule;
    summary.reason = explain(*resized_by);
  }
}

}  // namespace calotype
