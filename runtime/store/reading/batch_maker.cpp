#include "runtime/store/reading/batch_maker.h"

#include <fmt/core.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <cstring>

#include "runtime/base/option_error.h"
#include "runtime/base/parallel.h"
#include "runtime/compute/dispatch/pick.h"
#include "runtime/plan/recipes.h"

namespace calotype {
namespace {

/// Writes past the caches, which saves reading the memory that it overwrites. Halide 21 cannot.
void stream_bytes(std::byte* to, const std::byte* from, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  constexpr size_t line = 64;
  done = std::min(bytes, -reinterpret_cast<uintptr_t>(to) % line);
  std::memcpy(to, from, done);
  for (; done + line <= bytes; done += line) {
    for (size_t at = done; at < done + line; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
    }
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

struct BatchMaker::Batch {
  /// Neighbours in a batch that come from one part.
  struct Stretch {
    const DatasetReader::Part* part;
    int64_t first;
    int64_t end;
  };

  std::vector<DatasetReader::Place> places;
  /// Each row's number in its part.
  std::vector<int32_t> rows;
  std::vector<Stretch> stretches;
  Tensor out;
};

BatchMaker::BatchMaker(std::shared_ptr<const DatasetReader> reader, const Recipe& wanted,
                       const Schedule& schedule)
    : reader_(std::move(reader)),
      wanted_(wanted),
      schedule_(schedule),
      pool_(std::make_shared<BufferPool>()) {
  const Recipe& stored = reader_->recipe();
  if (is_float(stored.dtype) && (!is_float(wanted.dtype) || wanted.scale != stored.scale ||
                                 wanted.mean != stored.mean || wanted.std != stored.std)) {
    throw OptionError(
        "this dataset holds floats that are normalised already; prepare it with <dtype> u8 "
        "to choose <scale>, <mean> and <std> for each batch");
  }
  wanted_.preset = Preset::none;
  check_recipe(wanted_);
  table_ = is_float(stored.dtype) ? Tensor() : output_format_of(wanted_)->table;
  if (!device_for(schedule.kind).is_cpu() || is_only_for_comparing(schedule.kind)) {
    detail::refuse(
        fmt::format("batches are made by auto, scalar, simd or parallel, not {}", name(schedule)));
  }
  // It throws for an instruction set that this CPU lacks.
  choose_variant(variants_of("pack", "u8", ""), {ScheduleKind::simd, schedule.isa});
}

int BatchMaker::threads_for(int64_t bytes) const {
  const bool spreads = pick_by_rule(2 * bytes, schedule_).kind == ScheduleKind::parallel;
  return spreads ? threads_of_rank(ranks_here_) : 1;
}

std::shared_ptr<const BatchMaker::Batch> BatchMaker::begin(std::span<const int64_t> rows) const {
  const int64_t rows_per_task = std::max<int64_t>((256 << 10) / wanted_.row_bytes(), 1);
  const auto batch = std::make_shared<Batch>();
  std::vector<Batch::Stretch>& stretches = batch->stretches;
  for (const int64_t row : rows) {
    const auto [part, within] = batch->places.emplace_back(reader_->locate(row));
    const bool is_new_part = stretches.empty() || stretches.back().part != part;
    if (is_new_part || stretches.back().end - stretches.back().first == rows_per_task) {
      stretches.push_back({part, std::ssize(batch->rows), std::ssize(batch->rows)});
    }
    ++stretches.back().end;
    batch->rows.push_back(static_cast<int32_t>(within));
  }
  batch->out = pool_->take(wanted_.shape(std::ssize(rows)), wanted_.dtype);
  reader_->check_whole(batch->places);
  return batch;
}

void BatchMaker::fill(const Batch& batch, size_t stretch) const {
  const Batch::Stretch& each = batch.stretches[stretch];
  const std::span rows = std::span(batch.rows).subspan(each.first, each.end - each.first);
  const Recipe& stored = reader_->recipe();
  const SampleView out =
      SampleView::of_batch(batch.out, wanted_.channels(), wanted_.layout == Layout::chw)
          .part(&SampleView::y, each.first, std::ssize(rows));
  const SampleView from =
      SampleView::of_batch(each.part->rows, stored.channels(), stored.layout == Layout::chw);
  each.part->watch->guard([&] {
    if (out.dtype != from.dtype || out.x.stride != from.x.stride) {
      const bool is_scalar = schedule_.kind == ScheduleKind::scalar;
      pack(out, from, table_, {is_scalar ? schedule_.kind : ScheduleKind::simd, schedule_.isa},
           rows);
      return;
    }
    const int64_t bytes = stored.row_bytes();
    // A smaller batch is still in the cache when its user reads it.
    const bool streams = batch.out.nbytes() >= 8 << 20 && bytes >= 4096;
    auto* to = static_cast<std::byte*>(out.data);
    for (const int32_t row : rows) {
      const std::byte* stored_row = static_cast<const std::byte*>(from.data) + row * bytes;
      streams ? stream_bytes(to, stored_row, bytes)
              : static_cast<void>(std::memcpy(to, stored_row, bytes));
      to += bytes;
    }
  });
}

Tensor BatchMaker::make(std::span<const int64_t> rows, std::span<const int64_t> coming) const {
  reader_->prefetch(coming);
  const std::shared_ptr<const Batch> batch = begin(rows);
  parallel_for(batch->stretches.size(), threads_for(batch->out.nbytes()),
               [&](size_t stretch, int /*slot*/) { fill(*batch, stretch); });
  reader_->check_unchanged(batch->places);
  return batch->out;
}

BatchQueue::BatchQueue(std::shared_ptr<const BatchMaker> maker)
    : maker_(std::move(maker)), engine_(maker_->threads_for(least_parallel_bytes)) {
  engine_.start();
}

void BatchQueue::add(std::span<const int64_t> rows, std::vector<int64_t> coming) {
  const auto batch = batches_.emplace_back(maker_->begin(rows));
  engine_.add(batch->stretches.size(),
              [maker = maker_, batch, coming = std::move(coming)](size_t stretch, int /*slot*/) {
                stretch == 0 ? maker->reader_->prefetch(coming) : void();
                maker->fill(*batch, stretch);
                return int64_t{0};
              });
}

Tensor BatchQueue::take() {
  const std::shared_ptr<const BatchMaker::Batch> batch = batches_.front();
  engine_.take(batch->stretches.size());
  batches_.pop_front();
  maker_->reader_->check_unchanged(batch->places);
  return batch->out;
}

}  // namespace calotype
