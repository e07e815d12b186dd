#include "runtime/execute/executor.h"

#include <algorithm>

#include "calotype/tensor/factories.h"
#include "runtime/execute/operations.h"
#include "runtime/kernels/resize/run.h"

namespace calotype {
namespace {

/// Whether the output is interleaved samples as they are, so that a last write would only copy.
bool is_written_as_it_is(const Plan& plan) {
  const OutputFormat& format = plan.format();
  return format.table.numel() == 0 && !plan.flips().mirror && !plan.flips().upside_down &&
         (plan.channels() == 1 || (format.layout == Layout::hwc && !format.swaps_red_and_blue));
}

/// Calls `write(out, from, table)` for the colours in the format's order, and then for any alpha.
void in_channel_order(const OutputFormat& format, const SampleView& out, const SampleView& from,
                      const Tensor& table, const auto& write) {
  constexpr auto channel = &SampleView::channel;
  if (!format.swaps_red_and_blue || from.channel.extent == 1) {
    write(out, from, table);
    return;
  }
  write(out.part(channel, 0, 3), from.part(channel, 0, 3).reversed(channel), table);
  if (from.channel.extent == 4) {
    write(out.part(channel, 3, 1), from.part(channel, 3, 1), table.slice(0, 3, 4));
  }
}

void write_out(const Plan& plan, const Pixels& picture, const Schedule& schedule,
               const Tensor& out) {
  const int64_t channels = plan.channels();
  const bool is_planar = plan.format().layout == Layout::chw;
  const int64_t step = is_planar ? 1 : channels;
  const SampleView to{out.data_ptr(),
                      out.dtype(),
                      {picture.width, step},
                      {channels, is_planar ? picture.count() : 1},
                      {picture.height, picture.width * step}};
  in_channel_order(plan.format(), to, flipped(picture, plan.flips()), plan.format().table,
                   [&](const SampleView& part, const SampleView& from, const Tensor& table) {
                     pack(part, from, table, schedule);
                   });
}

/// `bytes` is (N, H, W, C). One launch has one output size, so padded pictures take one each.
Schedule resize_and_pad(std::span<const PlannedPicture> pictures, const Tensor& bytes,
                        const Schedule& schedule) {
  const auto job_at = [&](int64_t k) {
    const auto& [plan, pixels, luma] = pictures[k];
    return detail::ResizeJob{
        pixels.size(2) == 1 ? pixels.expand({-1, -1, plan.channels()}) : pixels,
        plan.first_rescale()->shape, luma};
  };
  const Filter filter = pictures[0].plan.first_rescale()->filter;
  const auto padding_of = [](const PlannedPicture& picture) {
    return std::get_if<Crop>(&picture.plan.operations().back());
  };
  const auto padded = std::ranges::find_if(pictures, padding_of);
  if (padded == pictures.end()) {
    return detail::run_resize(bytes, job_at, filter, schedule);
  }
  for (int c = 0; c < bytes.size(3); ++c) {
    bytes.select(3, c).fill_(padding_of(*padded)->background.color.at(c));
  }
  Schedule ran;
  for (int64_t k = 0; k < bytes.size(0); ++k) {
    const detail::ResizeJob job = job_at(k);
    const Crop* padding = padding_of(pictures[k]);
    const Region place = padding == nullptr ? Region() : padding->region;
    ran = detail::run_resize(bytes.slice(0, k, k + 1)
                                 .slice(1, -place.top, job.shape.y.count - place.top)
                                 .slice(2, -place.left, job.shape.x.count - place.left),
                             job, filter, schedule);
  }
  return ran;
}

}  // namespace

void execute(const Plan& plan, const Pixels& picture, Workspace& workspace, const Tensor& out) {
  workspace.start(picture.part(plan.source()));
  if (plan.format().normaliser.samples == DType::u16 && picture.dtype == DType::u8) {
    const Pixels narrow = workspace.picture();
    Pixels wide = workspace.scratch(narrow.width, narrow.height, narrow.channels, DType::u16);
    wide.luma = narrow.luma;
    pack(wide.samples(), narrow.samples(), {}, workspace.schedule());
    workspace.keep(wide);
  }
  const bool resize_makes_gray = plan.source_channels() == 1 && plan.first_rescale() != nullptr &&
                                 workspace.picture().dtype == DType::u8;
  if (plan.source_channels() == 1 && !resize_makes_gray) {
    perform(MakeGray{}, workspace);
  }
  auto* const destination = static_cast<uint8_t*>(out.data_ptr());
  for (const Operation& operation : plan.operations()) {
    // The other operations write whole blocks, for which the output has no room.
    if (&operation == &plan.operations().back() && is_written_as_it_is(plan) &&
        (std::holds_alternative<Rescale>(operation) || std::holds_alternative<Crop>(operation))) {
      workspace.aim_at({destination, plan.width(), plan.height(), plan.channels(), out.dtype()});
    }
    if (resize_makes_gray && &operation == plan.operations().data()) {
      perform(*plan.first_rescale(), workspace, 1);
    } else {
      std::visit([&](const auto& each) { perform(each, workspace); }, operation);
    }
  }
  if (workspace.picture().data != destination) {
    write_out(plan, workspace.picture(), workspace.schedule(), out);
  }
  workspace.trim(std::max<size_t>(4 << 20, 2 * out.nbytes()));
  for (const TouchUp& touch_up : plan.touch_ups()) {
    touch_up(out.view(plan.shape()), plan.format().normaliser);
  }
}

void execute_batch(std::span<const PlannedPicture> pictures, const Tensor& out,
                   const Schedule& schedule) {
  const Plan& plan = pictures[0].plan;
  const OutputFormat& format = plan.format();
  const Device device = out.device();
  const int64_t count = std::ssize(pictures);
  const int64_t channels = plan.channels();
  // The CPU resizes interleaved channels fastest, and a GPU packs planes.
  const bool are_planes = !device.is_cpu();
  const bool needs_packing =
      format.table.numel() > 0 ||
      (channels > 1 && (format.swaps_red_and_blue || are_planes != (format.layout == Layout::chw)));
  const Dims shape = are_planes ? Dims{count, channels, plan.height(), plan.width()}
                                : Dims{count, plan.height(), plan.width(), channels};
  const Tensor bytes = needs_packing ? empty(shape, {DType::u8, device}) : out.view(shape);
  const Schedule ran =
      resize_and_pad(pictures, are_planes ? bytes.permute({0, 2, 3, 1}) : bytes, schedule);
  if (!needs_packing) {
    return;
  }
  const Tensor table =
      are_planes ? format.normaliser.table(plan.channels()).to(device) : format.table;
  in_channel_order(format, SampleView::of_batch(out, channels, format.layout == Layout::chw),
                   SampleView::of_batch(bytes, channels, are_planes), table,
                   [&](const SampleView& to, const SampleView& from, const Tensor& part) {
                     // Bytes that a GPU made for the host become floats on the host.
                     are_planes
                         ? pack_on_gpu(to, from, part, device)
                         : pack(to, from, part, device_for(ran.kind).is_cpu() ? ran : Schedule());
                   });
}

}  // namespace calotype
