#include "runtime/kernels/pack.h"

#include <algorithm>
#include <cstring>

#include "runtime/base/parallel.h"
#include "runtime/compute/dispatch/pick.h"
#include "runtime/kernels/operands.h"

namespace calotype {
namespace {

using detail::Buffer;

bool is_interleaved(const SampleView& view) {
  return view.x.stride == view.channel.extent &&
         (view.channel.stride == 1 || view.channel.extent == 1);
}

bool has_no_gaps(const SampleView& view) {
  return view.y.stride == view.x.extent * view.x.stride;
}

/// Looked-up values go out as their bits.
DType word_for(const SampleView& out, const Tensor& table) {
  return table.size(-1) == 4 ? DType::f32 : detail::integer_dtype(size_of(out.dtype), false);
}

template <typename... Extra>
void run_pack(const SampleView& out, const SampleView& from, const Tensor& table,
              const Schedule& schedule, const Device& device, const Extra*... extras) {
  static const detail::VariantsByType variants("pack");
  const DType word = word_for(out, table);
  const int64_t channels = out.channel.extent;
  const int64_t entries = std::max<int64_t>(table.size(-1), 1);
  detail::run_variant(
      choose_variant(variants[word], schedule), device,
      Buffer(from.data, DType::u8,
             {from.x, {channels, from.channel.extent == 1 ? 0 : from.channel.stride}, from.y})
          .raw(),
      // The kernel for bytes reads no table, but needs an address.
      Buffer(word == DType::u8 ? from.data : table.data_ptr(), word,
             {{entries, 1}, {channels, entries}})
          .raw(),
      extras..., Buffer(out.data, word, {out.x, out.channel, out.y}).raw());
}

template <typename Sample, typename Word>
void look_up_samples(const SampleView out, const SampleView from, const Tensor& table) {
  for (int64_t y = 0; y < out.y.extent; ++y) {
    for (int64_t c = 0; c < out.channel.extent; ++c) {
      const Word* values = static_cast<const Word*>(table.data_ptr()) + c * table.size(1);
      const Sample* in = static_cast<const Sample*>(from.data) + y * from.y.stride +
                         c % from.channel.extent * from.channel.stride;
      Word* to = static_cast<Word*>(out.data) + y * out.y.stride + c * out.channel.stride;
#pragma GCC unroll 8
      for (int64_t x = 0; x < out.x.extent; ++x) {
        to[x * out.x.stride] = values[in[x * from.x.stride]];
      }
    }
  }
}

Tensor tensor_over(const SampleView& view) {
  return Tensor({.data = view.data,
                 .dtype = view.dtype,
                 .shape = {view.y.extent, view.x.extent, view.channel.extent},
                 .strides = {view.y.stride, view.x.stride, view.channel.stride}});
}

void pack_on_this_thread(SampleView out, SampleView from, const Tensor& table,
                         const Schedule& schedule, std::span<const int32_t> rows) {
  // Short rows would be mostly tails.
  if (out.x.extent < 64 && rows.empty() && has_no_gaps(out) && has_no_gaps(from)) {
    out.x.extent = from.x.extent = out.x.extent * out.y.extent;
    out.y.extent = from.y.extent = 1;
  }
  const int size = size_of(out.dtype);
  const bool copies = table.numel() == 0;
  if (copies && rows.empty() && from.dtype == out.dtype && from.x.stride == out.x.stride &&
      is_interleaved(from) && is_interleaved(out)) {
    for (int64_t y = 0; y < out.y.extent; ++y) {
      std::memcpy(out.part(&SampleView::y, y, 1).data, from.part(&SampleView::y, y, 1).data,
                  out.x.extent * out.x.stride * size);
    }
  } else if (from.dtype == DType::u8 && (copies ? size == 1 : size == 2 || size == 4)) {
    const bool mirror = from.x.stride < 0;
    constexpr int32_t first_row = 0;
    rows = rows.empty() ? std::span(&first_row, 1) : rows;
    run_pack(out, mirror ? from.reversed(&SampleView::x) : from, table, schedule, {}, &mirror,
             Buffer(rows.data(), {{std::ssize(rows), 1}}).raw());
  } else if (!rows.empty()) {
    for (int64_t y = 0; y < out.y.extent; ++y) {
      pack_on_this_thread(out.part(&SampleView::y, y, 1), from.part(&SampleView::y, rows[y], 1),
                          table, schedule, {});
    }
  } else if (copies) {
    tensor_over(out).copy_(tensor_over(from));
  } else if (from.dtype == DType::u8) {
    (size == 1 ? look_up_samples<uint8_t, uint8_t> : look_up_samples<uint8_t, uint64_t>)(out, from,
                                                                                         table);
  } else {
    (size == 2 ? look_up_samples<uint16_t, uint16_t>
               : look_up_samples<uint16_t, uint32_t>)(out, from, table);
  }
}

}  // namespace

SampleView SampleView::of_batch(const Tensor& pictures, int64_t channels, bool is_planar) {
  const int64_t samples = pictures.numel() / std::max<int64_t>(pictures.size(0), 1);
  const int64_t pixels = samples / channels;
  return {pictures.data_ptr(),
          pictures.dtype(),
          {pixels, is_planar ? 1 : channels},
          {channels, is_planar ? pixels : 1},
          {pictures.size(0), samples}};
}

void pack(const SampleView& out, const SampleView& from, const Tensor& table,
          const Schedule& schedule, std::span<const int32_t> rows) {
  const int64_t bytes = out.x.extent * out.channel.extent * out.y.extent * size_of(out.dtype);
  const ScheduleKind kind = pick_by_rule(bytes, schedule).kind;
  const Schedule alone{kind == ScheduleKind::scalar ? kind : ScheduleKind::simd, schedule.isa};
  if (kind != ScheduleKind::parallel || !rows.empty() || inside_parallel_loop()) {
    pack_on_this_thread(out, from, table, alone, rows);
    return;
  }
  const auto axis = out.y.extent >= threads() ? &SampleView::y : &SampleView::x;
  const int64_t extent = (out.*axis).extent;
  const int64_t tasks = std::clamp<int64_t>(bytes / (256 << 10), 1, extent);
  parallel_for(tasks, threads(), [&](size_t task, int /*slot*/) {
    const int64_t first = extent * static_cast<int64_t>(task) / tasks;
    const int64_t count = extent * static_cast<int64_t>(task + 1) / tasks - first;
    pack_on_this_thread(out.part(axis, first, count), from.part(axis, first, count), table, alone,
                        {});
  });
}

void pack_on_gpu(const SampleView& out, const SampleView& from, const Tensor& table,
                 const Device& device) {
  run_pack(out, from, table, {schedule_for(device.kind)}, device);
}

}  // namespace calotype
