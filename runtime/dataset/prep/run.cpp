#include "runtime/dataset/prep/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "calotype/core/thread_pool.h"
#include "runtime/core/stopwatch.h"
#include "runtime/images/gpu_batches.h"
#include "runtime/images/row_maker.h"
#include "runtime/ops/resize/resize_views.h"

namespace calotype {
namespace {

class Run {
 public:
  Run(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary)
      : job_(job),
        options_(job.options),
        cache_(cache),
        writer_(writer),
        summary_(summary),
        first_(writer.settled()),
        end_(job.outcomes.size()),
        workers_(std::clamp<size_t>(end_ - first_, 1, threads())),
        finished_(end_) {}

  void finish() {
    if (first_ > 0) {
      std::fill_n(finished_.begin(), first_, true);
      report(0);
    }
    const Device device = device_for(options_.schedule.kind);
    device.is_cpu() ? work_on_cpu() : work_on_gpu(device);
    job_.stop_if_interrupted();
    // The other shards have no use for a gap.
    if (summary_.rows == 0 && options_.shard.parts == 1) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("no image could be read ({} skipped), so nothing was written",
                              summary_.skipped.size()));
    }
    const Stopwatch watch;
    writer_.commit();
    summary_.times.writing = watch.seconds();
    add_up_workers();
  }

 private:
  struct Worker {
    std::optional<PictureReader> loader;
    std::optional<RowMaker> renderer;
    std::vector<uint8_t> scratch;
    size_t decoded = 0;
    double reading_seconds = 0;
    double writing_seconds = 0;
  };

  void work_on_cpu() {
    parallel_for(end_ - first_, static_cast<int>(workers_.size()), [&](size_t k, int slot) {
      abandon_on_failure([&] { make_on_cpu(first_ + k, workers_[slot], options_.schedule); });
    });
  }

  void work_on_gpu(const Device& device) {
    const auto decode_entry = [&](size_t entry, int slot, PictureSink sink) {
      Worker& worker = workers_[slot];
      return look_up(entry, worker).as == CachedRow::As::nothing && decode(entry, worker, sink);
    };
    const auto store_entry = [&](size_t entry, int slot, std::span<const uint8_t> row) {
      // A stored row that turns out damaged is too late for its batch.
      abandon_on_failure([&] {
        cache_.find(entry).as == CachedRow::As::row ? make_on_cpu(entry, workers_[slot], {})
                                                    : store(entry, workers_[slot], row);
      });
    };
    summary_.schedule = options_.schedule;
    summary_.reason = explain({.reason = Reason::asked});
    summary_.times.resizing =
        detail::resize_in_batches(first_, end_, options_.recipe, device,
                                  static_cast<int>(workers_.size()), {decode_entry, store_entry});
  }

  /// Other threads may be waiting for the entry that failed.
  void abandon_on_failure(FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      writer_.abandon();
      throw;
    }
  }

  void make_on_cpu(size_t entry, Worker& worker, const Schedule& schedule) {
    const CachedRow& cached = look_up(entry, worker);
    const Stopwatch watch;
    if (cached.as == CachedRow::As::row && writer_.reuse(entry, cached, worker.scratch)) {
      worker.writing_seconds += watch.seconds();
      report(entry);
      return;
    }
    std::span<const uint8_t> row;
    if (cached.as != CachedRow::As::skipped) {
      if (!worker.renderer) {
        worker.renderer.emplace(options_.recipe);
      }
      RowMaker& renderer = *worker.renderer;
      decode(entry, worker,
             [&](const Picture& picture) { row = renderer.make(picture, schedule); });
    }
    store(entry, worker, row);
  }

  const CachedRow& look_up(size_t entry, Worker& worker) {
    job_.stop_if_interrupted();
    const Stopwatch watch;
    const CachedRow& cached = cache_.find(entry);
    worker.reading_seconds += watch.seconds();
    return cached;
  }

  /// False if the entry is to be skipped.
  bool decode(size_t entry, Worker& worker, PictureSink sink) {
    if (!worker.loader) {
      worker.loader.emplace(options_, budget_);
    }
    job_.outcomes[entry] = worker.loader->load(path_of(entry), sink);
    return job_.outcomes[entry].problem.empty();
  }

  void store(size_t entry, Worker& worker, std::span<const uint8_t> row) {
    const Stopwatch watch;
    if (job_.outcomes[entry].problem.empty()) {
      ++worker.decoded;
      worker.writing_seconds -= writer_.add(entry, row);
    } else {
      writer_.skip(entry);
    }
    worker.writing_seconds += watch.seconds();
    report(entry);
  }

  [[nodiscard]] std::filesystem::path path_of(size_t entry) const {
    return job_.listing.path_of(job_.listing.entries[entry]);
  }

  /// Reports in the listing's order, so that messages and failures do not depend on the threads.
  void report(size_t entry) {
    const std::scoped_lock lock(report_mutex_);
    finished_[entry] = true;
    for (; reported_ < end_ && finished_[reported_]; ++reported_) {
      const Outcome& outcome = job_.outcomes[reported_];
      if (outcome.problem.empty()) {
        count_row(job_.listing.entries[reported_].path, outcome);
        continue;
      }
      const SkippedFile file{path_of(reported_), outcome.problem};
      if (options_.strict) {
        throw Error(ErrorCode::bad_data, file.reason).about(file.path.native());
      }
      summary_.skipped.push_back(file);
      if (options_.on_skip) {
        options_.on_skip(file);
      }
    }
    if (options_.on_progress) {
      options_.on_progress(reported_, end_);
    }
  }

  void count_row(const std::string& path, const Outcome& outcome) {
    ++summary_.rows;
    Oddities& odd = summary_.oddities;
    odd.rotated += outcome.rotated ? 1 : 0;
    odd.sixteen_bit += outcome.sixteen_bit ? 1 : 0;
    odd.cmyk += outcome.cmyk ? 1 : 0;
    odd.misnamed += is_misnamed(path, outcome.format) ? 1 : 0;
  }

  void add_up_workers() {
    for (const Worker& worker : workers_) {
      if (worker.loader) {
        const StageTimes& times = worker.loader->times();
        summary_.times.reading += times.reading;
        summary_.times.decoding += times.decoding;
        summary_.times.resizing += times.resizing;
      }
      summary_.times.reading += worker.reading_seconds;
      summary_.times.writing += worker.writing_seconds;
      summary_.decoded += worker.decoded;
      if (worker.renderer && worker.decoded > 0 && summary_.reason.empty()) {
        summary_.schedule = worker.renderer->schedule();
        summary_.reason = explain(worker.renderer->pick());
      }
    }
    if (summary_.reason.empty()) {
      summary_.schedule = detail::place_resize({}, options_.schedule).schedule;
      summary_.reason = "nothing was decoded";
    }
    summary_.reused = summary_.rows - summary_.decoded;
    const bool one_image_spread =
        workers_.size() == 1 && summary_.schedule.kind == ScheduleKind::parallel;
    summary_.threads = one_image_spread ? threads() : static_cast<int>(workers_.size());
  }

  PrepJob& job_;
  const PrepOptions& options_;
  RowCache& cache_;
  Writer& writer_;
  PrepSummary& summary_;
  size_t first_;
  size_t end_;
  MemoryBudget budget_{decoding_budget};
  std::vector<Worker> workers_;

  std::mutex report_mutex_;
  std::vector<bool> finished_;
  size_t reported_ = 0;
};

}  // namespace

void run_job(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary) {
  Run(job, cache, writer, summary).finish();
}

}  // namespace calotype
