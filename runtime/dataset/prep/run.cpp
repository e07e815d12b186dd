#include "runtime/dataset/prep/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "calotype/core/thread_pool.h"
#include "runtime/core/interruption.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/images/worker_team.h"
#include "runtime/io/failures.h"
#include "runtime/ops/resize/run.h"
#include "runtime/sources/entry_opener.h"

namespace calotype {
namespace {

/// So that a rerun skips the file unread. A huge one is refused sooner than it is hashed.
std::optional<Fingerprint> fingerprint_of_bad_file(FingerprintedSource& file) {
  try {
    return file.size() <= 256 << 20 ? std::optional(file.fingerprint()) : std::nullopt;
  } catch (const Error& error) {
    if (!is_fault_of_image(error)) {
      throw;
    }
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
        order_(writer.keeps_order() ? std::vector<uint32_t>() : job.listing.stream_order()),
        opener_(job.listing, first_),
        team_(image_settings_of(options_), end_ - first_),
        slots_(team_.size()),
        finished_(end_) {}

  void make_rows() {
    if (first_ > 0) {
      std::fill_n(finished_.begin(), first_, true);
      report(0);
    }
    const auto read_task = [&](size_t task, int slot, FunctionRef<void(ByteSource&)> work) {
      const auto open = [&] {
        return opener_.open(task, [&] { return entry_if_new(entry_of(task)); });
      };
      return abandon_on_failure([&] { return read(entry_of(task), slot, open, work); });
    };
    const auto store_task = [&](size_t task, int slot, std::span<const uint8_t> row) {
      abandon_on_failure([&] { store(entry_of(task), slot, row); });
    };
    team_.make_rows(first_, end_, {read_task, store_task});
    stop_if_interrupted();
    for (const std::string& warning : remarks_.warnings()) {
      job_.warn(warning);
    }
    summary_.times = team_.times();
    summary_.decoders = team_.decoders();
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

  [[nodiscard]] size_t entry_of(size_t task) const { return order_.empty() ? task : order_[task]; }

  /// Null if an earlier run has made or skipped the entry.
  const Entry* entry_if_new(size_t entry) {
    stop_if_interrupted();
    return cache_.find(entry).as == CachedRow::As::nothing ? &job_.listing.entries[entry] : nullptr;
  }

  /// Runs `work` on what `open` gives, and notes the outcome. False if that makes no row.
  bool read(size_t entry, int slot, FunctionRef<std::unique_ptr<ByteSource>()> open,
            FunctionRef<void(ByteSource&)> work) {
    Outcome& outcome = job_.outcomes[entry];
    std::optional<FingerprintedSource> file;
    try {
      const Stopwatch opening;
      std::unique_ptr<ByteSource> source = open();
      slots_[slot].reading_seconds += opening.seconds();
      if (!source) {
        return false;
      }
      file.emplace(std::move(source));
      retry_while_scarce([&] { work(*file); });
      const ImageFacts& facts = team_[slot].reader().facts();
      outcome = {.width = static_cast<int>(facts.size.width),
                 .height = static_cast<int>(facts.size.height),
                 .fingerprint = file->fingerprint(),
                 .remarks = team_[slot].remarks()};
      note_header(outcome, facts.header);
    } catch (const Error& error) {
      if (!is_fault_of_image(error)) {
        rethrow_about(error, path_of(entry).native());
      }
      outcome = {RareText(error.what())};
      if (file && (error.code() == ErrorCode::bad_data || error.code() == ErrorCode::too_large)) {
        outcome.fingerprint = fingerprint_of_bad_file(*file);
      }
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
      read(
          entry, slot, [&] { return job_.listing.open(job_.listing.entries[entry]); },
          [&](ByteSource& source) { row = team_[slot].make_row(source); });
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
        count_row(reported_);
        continue;
      }
      const SkippedFile file{path_of(reported_), outcome.problem.string()};
      if (options_.strict) {
        throw Error(ErrorCode::bad_data, file.reason).about(file.path.native());
      }
      summary_.skipped.push_back(file);
      if (options_.on_skip) {
        options_.on_skip(file);
      }
    }
    if (options_.on_progress) {
      options_.on_progress(order_.empty() ? reported_ : ++done_out_of_order_, end_);
    }
  }

  void count_row(size_t entry) {
    const Outcome& outcome = job_.outcomes[entry];
    if (options_.strict && (outcome.remarks & bit_of(Remark::spare_bytes)) != 0) {
      throw Error(ErrorCode::bad_data, explain(Remark::spare_bytes)).about(path_of(entry).native());
    }
    remarks_.add(outcome.remarks, [&] { return path_of(entry).native(); });
    ++summary_.rows;
    Oddities& odd = summary_.oddities;
    odd.rotated += outcome.rotated ? 1 : 0;
    odd.sixteen_bit += outcome.sixteen_bit ? 1 : 0;
    odd.cmyk += outcome.cmyk ? 1 : 0;
    odd.misnamed += is_misnamed(job_.listing.entries[entry].path, outcome.format) ? 1 : 0;
  }

  void add_up_workers() {
    const PrepSummary early = writer_.early_work();
    summary_.decoded = early.decoded;
    for (const auto stage : {&StageTimes::reading, &StageTimes::decoding, &StageTimes::resizing,
                             &StageTimes::writing}) {
      summary_.times.*stage += early.times.*stage;
    }
    summary_.schedule = early.schedule;
    summary_.reason = early.reason;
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
  /// The entry of each task; empty if the numbers are the same.
  std::vector<uint32_t> order_;
  EntryOpener opener_;
  WorkerTeam team_;
  std::vector<Slot> slots_;

  std::mutex report_mutex_;
  std::vector<bool> finished_;
  size_t reported_ = 0;
  size_t done_out_of_order_ = 0;
  RemarkTally remarks_;
};

}  // namespace

void make_job_rows(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary) {
  Run(job, cache, writer, summary).make_rows();
}

void run_job(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary) {
  make_job_rows(job, cache, writer, summary);
  // The other shards have no use for a gap.
  if (summary.rows == 0 && job.options.shard.parts == 1) {
    const SkippedFile& first = summary.skipped.front();
    // Where each skip has been reported, the caller knows the causes.
    const std::string cause =
        job.options.on_skip ? ""
                            : fmt::format("; {}: {}", printable(first.path.native()), first.reason);
    throw Error(ErrorCode::bad_data,
                fmt::format("no image could be read ({} skipped), so nothing was written{}",
                            summary.skipped.size(), cause));
  }
  const Stopwatch watch;
  writer.commit();
  summary.times.writing += watch.seconds();
}

}  // namespace calotype
