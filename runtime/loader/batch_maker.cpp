#include "runtime/loader/batch_maker.h"

#include <fmt/core.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <cstring>

#include "runtime/core/option_error.h"
#include "runtime/dispatch/pick.h"
#include "runtime/images/normaliser.h"
#include "runtime/images/recipe_rules.h"
#include "runtime/images/row_maker.h"
#include "runtime/ops/operands.h"
#include "runtime/ops/pack.h"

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

/// Neighbours in a batch that come from one part.
struct Stretch {
  const DatasetReader::Part* part;
  int64_t first;
  int64_t end;
};

}  // namespace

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
  const bool looks_up = stored.dtype == DType::u16 && is_float(wanted_.dtype);
  wide_table_ = looks_up ? normaliser_of(wanted_).wide_table(wanted_.dtype) : Tensor();
  table_ = normaliser_of(wanted_).quickest_table(wanted_.dtype == DType::u16 ? DType::u8
                                                                             : wanted_.dtype);
  if (!device_for(schedule.kind).is_cpu() || is_only_for_comparing(schedule.kind)) {
    detail::refuse(
        fmt::format("batches are made by auto, scalar, simd or parallel, not {}", name(schedule)));
  }
  static const detail::VariantsByType variants("batch");
  const bool is_scalar = schedule.kind == ScheduleKind::scalar;
  variant_ = &choose_variant(variants[word_for(table_)],
                             {is_scalar ? ScheduleKind::scalar : ScheduleKind::simd, schedule.isa});
}

Tensor BatchMaker::make(std::span<const int64_t> rows) const {
  const int64_t rows_per_task = std::max<int64_t>((256 << 10) / wanted_.row_bytes(), 1);
  std::vector<DatasetReader::Place> places;
  std::vector<int32_t> order;
  std::vector<Stretch> stretches;
  for (const int64_t row : rows) {
    const auto [part, within] = places.emplace_back(reader_->locate(row));
    const bool is_new_part = stretches.empty() || stretches.back().part != part;
    if (is_new_part || stretches.back().end - stretches.back().first == rows_per_task) {
      stretches.push_back({part, std::ssize(order), std::ssize(order)});
    }
    ++stretches.back().end;
    order.push_back(static_cast<int32_t>(within));
  }
  const Tensor out = pool_->take(wanted_.shape(std::ssize(rows)), wanted_.dtype);
  const bool spreads = pick_by_rule(2 * out.nbytes(), schedule_).kind == ScheduleKind::parallel;
  // A smaller batch is still in the cache when its user reads it.
  const bool streams = out.nbytes() >= 8 << 20 && wanted_.row_bytes() >= 4096;
  const auto fill_stretch = [&](size_t k, int /*slot*/) {
    const Stretch& each = stretches[k];
    each.part->watch->guard([&] {
      fill(out.slice(0, each.first, each.end), each.part->rows,
           std::span(order).subspan(each.first, each.end - each.first), streams);
    });
  };
  reader_->read(places, [&] {
    parallel_for(stretches.size(), spreads ? threads_of_rank(ranks_here_) : 1, fill_stretch);
  });
  return out;
}

void BatchMaker::fill(const Tensor& out, const Tensor& stored, std::span<const int32_t> order,
                      bool streams) const {
  const Recipe& recipe = reader_->recipe();
  const int64_t bytes = recipe.row_bytes();
  if (wanted_.dtype == recipe.dtype &&
      (wanted_.layout == recipe.layout || recipe.channels() == 1)) {
    auto* to = static_cast<std::byte*>(out.data_ptr());
    for (const int32_t row : order) {
      const std::byte* from = static_cast<const std::byte*>(stored.data_ptr()) + row * bytes;
      streams ? stream_bytes(to, from, bytes) : static_cast<void>(std::memcpy(to, from, bytes));
      to += bytes;
    }
  } else if (recipe.dtype == DType::u8) {
    normalise(by_channel(out, wanted_), by_channel(stored, recipe), order);
  } else {
    for (int64_t k = 0; k < std::ssize(order); ++k) {
      const Tensor to = by_channel(out, wanted_)[k];
      const Tensor from = by_channel(stored, recipe)[order[k]];
      wide_table_.numel() > 0 ? look_up_wide(to, from, wide_table_)
                              : static_cast<void>(to.copy_(from));
    }
  }
}

void BatchMaker::normalise(const Tensor& out, const Tensor& stored,
                           std::span<const int32_t> order) const {
  using detail::Buffer;
  const DType word = word_for(table_);
  detail::run_variant(*variant_, {}, detail::pixel_buffer(stored, DType::u8).raw(),
                      Buffer(order.data(), {{std::ssize(order), 1}}).raw(),
                      detail::table_buffer(table_, word).raw(),
                      detail::pixel_buffer(out, word).raw());
}

}  // namespace calotype
