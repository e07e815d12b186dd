#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "calotype/core/thread_pool.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/interruption.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/engine/read_ahead.h"
#include "runtime/engine/rows.h"
#include "runtime/kernels/resize/run.h"
#include "runtime/sources/entry_opener.h"
#include "runtime/store/prep/writer.h"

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
        opener_(job.listing),
        maker_(image_settings_of(options_), end_ - first_),
        slots_(maker_.threads()),
        held_(maker_.lead()),
        finished_(end_) {}

  void make_rows() {
    if (first_ > 0) {
      std::fill_n(finished_.begin(), first_, true);
      report(0);
    }
    // A row's number depends on how many entries before it are skipped.
    const auto order = [this](size_t first, size_t end) {
      for (size_t task = first; task < end; ++task) {
        held_for(task).number = rows_;
        rows_ += job_.outcomes[entry_of(task)].problem.empty() ? 1 : 0;
      }
    };
    const auto write = [this](size_t task, int slot) {
      const Stopwatch watch;
      held_for(task).line =
          writer_.write(entry_of(task), held_for(task).number, maker_.row_of(task));
      slots_[slot].writing_seconds += watch.seconds();
    };
    const auto finish = [this](size_t task) {
      writer_.finish(entry_of(task), held_for(task).line);
      report(entry_of(task));
    };
    maker_.run([this](size_t task, int slot) { make(task, slot); }, {order, write, finish});
    stop_if_interrupted();
    for (const std::string& warning : remarks_.warnings()) {
      job_.warn(warning);
    }
    add_up();
  }

 private:
  /// What one thread has done.
  struct Slot {
    size_t decoded = 0;
    double reading_seconds = 0;
    double writing_seconds = 0;
  };

  struct Held {
    size_t number = 0;
    std::string line;
  };

  Held& held_for(size_t task) { return held_[task % held_.size()]; }
  [[nodiscard]] size_t entry_of(size_t task) const {
    return order_.empty() ? first_ + task : order_[task];
  }

  /// Null if an earlier run has made or skipped the entry.
  const Entry* entry_if_new(size_t entry) {
    stop_if_interrupted();
    return cache_.find(entry).as == CachedRow::As::nothing ? &job_.listing.entries[entry] : nullptr;
  }

  /// Null where entry_if_new() is.
  std::unique_ptr<ByteSource> open(size_t task) {
    if (opener_.takes_turns()) {
      return opener_.open(task, [&] { return entry_if_new(entry_of(task)); });
    }
    foresee_after(task);
    const auto key = static_cast<int64_t>(task);
    if (const Entry* entry = entry_if_new(entry_of(task))) {
      return ahead_.take(key, [&] { return job_.listing.open(*entry); });
    }
    ahead_.forget(key);
    return nullptr;
  }

  void foresee_after(size_t task) {
    const size_t end = std::min(task + 256 + 4 * slots_.size(), end_ - first_);
    const std::scoped_lock lock(foreseeing_);
    for (; foreseen_ < end && ahead_.is_slow(); ++foreseen_) {
      if (const size_t entry = entry_of(foreseen_); cache_.seems_new(entry)) {
        ahead_.foresee(static_cast<int64_t>(foreseen_),
                       job_.listing.opener(job_.listing.entries[entry]));
      }
    }
    foreseen_ = std::max(foreseen_, task + 1);
  }

  void make(size_t task, int slot) {
    const size_t entry = entry_of(task);
    decode(task, slot, [&] { return open(task); });
    if (const CachedRow& cached = cache_.find(entry); cached.as == CachedRow::As::row) {
      const Stopwatch watch;
      const bool is_whole = writer_.reuse(entry, cached, [&] { return maker_.room_for(task); });
      slots_[slot].writing_seconds += watch.seconds();
      if (!is_whole) {
        decode(task, slot, [&] { return job_.listing.open(job_.listing.entries[entry]); });
      }
    }
  }

  /// Makes a row of what `open` gives, unless that is null, and notes the outcome.
  void decode(size_t task, int slot, FunctionRef<std::unique_ptr<ByteSource>()> open) {
    Outcome& outcome = job_.outcomes[entry_of(task)];
    std::optional<FingerprintedSource> file;
    const auto read = [&] {
      const Stopwatch opening;
      std::unique_ptr<ByteSource> source = open();
      slots_[slot].reading_seconds += opening.seconds();
      if (!source) {
        return;
      }
      file.emplace(std::move(source));
      retry_while_scarce([&] { maker_.decode(task, slot, *file); });
      const ImageFacts& facts = maker_.reader(slot).facts();
      outcome = {.width = static_cast<int>(facts.size.width),
                 .height = static_cast<int>(facts.size.height),
                 .fingerprint = file->fingerprint(),
                 .remarks = maker_.reader(slot).remarks()};
      note_header(outcome, facts.header);
      ++slots_[slot].decoded;
    };
    if (const auto fault = fault_in_image(read, [&] { return path_of(entry_of(task)).native(); })) {
      outcome = {RareText(fault->what())};
      if (file && (fault->code() == ErrorCode::bad_data || fault->code() == ErrorCode::too_large)) {
        outcome.fingerprint = fingerprint_of_bad_file(*file);
      }
    }
  }

  [[nodiscard]] std::filesystem::path path_of(size_t entry) const {
    return job_.listing.path_of(job_.listing.entries[entry]);
  }

  /// Reports in the listing's order, which a compressed tar's members may not come in.
  void report(size_t entry) {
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

  void add_up() {
    maker_.add_up(summary_);
    for (const Slot& slot : slots_) {
      summary_.times.reading += slot.reading_seconds;
      summary_.times.writing += slot.writing_seconds;
      summary_.decoded += slot.decoded;
    }
    if (summary_.reason.empty()) {
      summary_.schedule = detail::place_resize({}, options_.schedule).schedule;
      summary_.reason = "nothing was decoded";
    }
    summary_.reused = summary_.rows - summary_.decoded;
    const bool one_image_spread =
        maker_.threads() == 1 && summary_.schedule.kind == ScheduleKind::parallel;
    summary_.threads = one_image_spread ? threads() : maker_.threads();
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
  ReadAhead ahead_;
  std::mutex foreseeing_;
  /// No earlier task is foreseen any more.
  size_t foreseen_ = 0;
  RowMaker maker_;
  std::vector<Slot> slots_;

  std::vector<Held> held_;
  size_t rows_ = 0;
  std::vector<bool> finished_;
  size_t reported_ = 0;
  size_t done_out_of_order_ = 0;
  RemarkTally remarks_;
};

}  // namespace

void make_rows(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary) {
  Run(job, cache, writer, summary).make_rows();
}

}  // namespace calotype
