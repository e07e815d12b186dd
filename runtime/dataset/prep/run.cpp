#include "runtime/dataset/prep/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "calotype/core/thread_pool.h"
#include "runtime/core/stopwatch.h"
#include "runtime/images/worker_team.h"
#include "runtime/ops/resize/resize_views.h"

namespace calotype {
namespace {

std::optional<Fingerprint> fingerprint_if_readable(FingerprintedFile& file) {
  try {
    return file.fingerprint();
  } catch (const Error&) {
    return std::nullopt;
  }
}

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
        team_(image_settings_of(options_), end_ - first_),
        slots_(team_.size()),
        finished_(end_) {}

  void finish() {
    if (first_ > 0) {
      std::fill_n(finished_.begin(), first_, true);
      report(0);
    }
    const auto read_entry = [&](size_t entry, int slot, FunctionRef<void(ByteSource&)> work) {
      return abandon_on_failure([&] { return is_new(entry, slot) && read(entry, slot, work); });
    };
    const auto store_entry = [&](size_t entry, int slot, std::span<const uint8_t> row) {
      abandon_on_failure([&] { store(entry, slot, row); });
    };
    team_.make_rows(first_, end_, {read_entry, store_entry});
    job_.stop_if_interrupted();
    // The other shards have no use for a gap.
    if (summary_.rows == 0 && options_.shard.parts == 1) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("no image could be read ({} skipped), so nothing was written",
                              summary_.skipped.size()));
    }
    summary_.times = team_.times();
    const Stopwatch watch;
    writer_.commit();
    summary_.times.writing = watch.seconds();
    add_up_workers();
  }

 private:
  /// What one thread keeps beside its ImageWorker.
  struct Slot {
    std::vector<uint8_t> scratch;
    size_t decoded = 0;
    double reading_seconds = 0;
    double writing_seconds = 0;
  };

  /// Other threads may be waiting for the entry that failed.
  template <typename Work>
  std::invoke_result_t<Work> abandon_on_failure(const Work& work) {
    try {
      return work();
    } catch (...) {
      writer_.abandon();
      throw;
    }
  }

  /// Whether no earlier run has made or skipped the entry.
  bool is_new(size_t entry, int slot) {
    job_.stop_if_interrupted();
    const Stopwatch watch;
    const CachedRow& cached = cache_.find(entry);
    slots_[slot].reading_seconds += watch.seconds();
    return cached.as == CachedRow::As::nothing;
  }

  /// Runs `work` on the entry's file, and notes the outcome. False if the entry is to be skipped.
  bool read(size_t entry, int slot, FunctionRef<void(ByteSource&)> work) {
    Outcome& outcome = job_.outcomes[entry];
    std::optional<FingerprintedFile> file;
    try {
      const Stopwatch opening;
      file.emplace(path_of(entry));
      slots_[slot].reading_seconds += opening.seconds();
      work(*file);
      const ImageFacts& facts = team_[slot].reader().facts();
      outcome = {.width = static_cast<int>(facts.size.width),
                 .height = static_cast<int>(facts.size.height),
                 .fingerprint = file->fingerprint()};
      note_header(outcome, facts.header);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::internal) {
        throw error.about(path_of(entry).native());
      }
      outcome = {error.what()};
      if (file && (error.code() == ErrorCode::bad_data || error.code() == ErrorCode::too_large)) {
        outcome.fingerprint = fingerprint_if_readable(*file);
      }
    } catch (const std::bad_alloc&) {
      outcome = {"not enough memory to decode it"};
    }
    return outcome.problem.empty();
  }

  void store(size_t entry, int slot, std::span<const uint8_t> row) {
    Slot& own = slots_[slot];
    if (const CachedRow& cached = cache_.find(entry); cached.as == CachedRow::As::row) {
      const Stopwatch watch;
      if (writer_.reuse(entry, cached, own.scratch)) {
        own.writing_seconds += watch.seconds();
        report(entry);
        return;
      }
      // The stored row turned out to be damaged.
      read(entry, slot, [&](ByteSource& source) { row = team_[slot].make_row(source); });
    }
    const Stopwatch watch;
    if (job_.outcomes[entry].problem.empty()) {
      ++own.decoded;
      own.writing_seconds -= writer_.add(entry, row);
    } else {
      writer_.skip(entry);
    }
    own.writing_seconds += watch.seconds();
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
    if (!device_for(options_.schedule.kind).is_cpu()) {
      summary_.schedule = options_.schedule;
      summary_.reason = explain({.reason = Reason::asked});
    }
    for (int slot = 0; slot < team_.size(); ++slot) {
      summary_.times.reading += slots_[slot].reading_seconds;
      summary_.times.writing += slots_[slot].writing_seconds;
      summary_.decoded += slots_[slot].decoded;
      const std::optional<RowMaker>& maker = team_[slot].row_maker();
      if (maker && slots_[slot].decoded > 0 && summary_.reason.empty()) {
        summary_.schedule = maker->schedule();
        summary_.reason = explain(maker->pick());
      }
    }
    if (summary_.reason.empty()) {
      summary_.schedule = detail::place_resize({}, options_.schedule).schedule;
      summary_.reason = "nothing was decoded";
    }
    summary_.reused = summary_.rows - summary_.decoded;
    const bool one_image_spread =
        team_.size() == 1 && summary_.schedule.kind == ScheduleKind::parallel;
    summary_.threads = one_image_spread ? threads() : team_.size();
  }

  PrepJob& job_;
  const PrepOptions& options_;
  RowCache& cache_;
  Writer& writer_;
  PrepSummary& summary_;
  size_t first_;
  size_t end_;
  WorkerTeam team_;
  std::vector<Slot> slots_;

  std::mutex report_mutex_;
  std::vector<bool> finished_;
  size_t reported_ = 0;
};

}  // namespace

void run_job(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary) {
  Run(job, cache, writer, summary).finish();
}

}  // namespace calotype
