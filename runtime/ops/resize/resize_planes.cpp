#include "runtime/ops/resize/resize_planes.h"

#include <fmt/core.h>

#include "runtime/ops/resize/resize_gpu.h"
#include "runtime/ops/resize/resize_views.h"

namespace calotype::detail {
namespace {

void resize_plane_on_cpu(const Tensor& plane, const ShapedImage& image, int channel,
                         const ResizeOptions& options) {
  const MutableImageView output = dense_view_of(plane.unsqueeze(-1));
  // The kernel reads one channel of three in place, in RGB's order or seen reversed.
  const bool reversed = image.pixels.stride(2) == -1;
  const std::optional<MutableImageView> whole =
      view_of(reversed ? image.pixels.flip(2) : image.pixels);
  if (whole && (whole->channels == 1 || whole->channels == 3)) {
    resize_on_cpu(*whole, output, image.shape, options,
                  reversed ? whole->channels - 1 - channel : channel);
  } else {
    const Tensor alone = image.pixels.slice(2, channel, channel + 1);
    const Tensor dense = view_of(alone) ? alone : alone.clone();
    resize_on_cpu(view_of(dense).value_or(MutableImageView()), output, image.shape, options);
  }
}

Schedule resize_planes_as_picked(const Tensor& planes, std::span<const ShapedImage> images,
                                 std::span<const int> channels, const ResizeOptions& options) {
  const auto [device, schedule] = place_resize(planes.device(), options.schedule);
  if (device.is_cpu()) {
    // Several images are spread over the threads, and a single one spreads its rows.
    parallel_for(images.size(), schedule.kind == ScheduleKind::parallel ? threads() : 1,
                 [&](size_t n, int /*slot*/) {
                   for (size_t c = 0; c < channels.size(); ++c) {
                     resize_plane_on_cpu(planes[static_cast<int64_t>(n)][static_cast<int64_t>(c)],
                                         images[n], channels[c], options);
                   }
                 });
    return schedule;
  }
  std::vector<GpuImage> uploaded;
  for (const ShapedImage& image : images) {
    const Tensor pixels = image.pixels.to(device);
    for (const int channel : channels) {
      uploaded.push_back(
          make_gpu_image(pixels.slice(2, channel, channel + 1), image.shape, options, device));
    }
  }
  return resize_on_gpu(planes.view({-1, planes.size(2), planes.size(3)}), uploaded);
}

}  // namespace

void check_image(std::string_view caller, const Tensor& image, const Device& device) {
  if (image.dtype() != DType::u8) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("{} takes uint8, not {}", caller, long_name(image.dtype())));
  }
  if (image.dim() != 3 || image.numel() == 0) {
    refuse(fmt::format("{}: the shape {} is not that of an image with pixels", caller,
                       to_string(image.shape())));
  }
  if (image.device() != device) {
    refuse(fmt::format("{}: an image is on {}, and the output on {}", caller, name(image.device()),
                       name(device)));
  }
  if (std::max(image.size(0), image.size(1)) > max_image_side || image.numel() > max_image_bytes) {
    throw Error(ErrorCode::too_large,
                fmt::format("{}: {}x{} exceeds 2 GiB, or {} pixels a side", caller, image.size(1),
                            image.size(0), max_image_side));
  }
}

Schedule resize_planes(const Tensor& planes, std::span<const ShapedImage> images,
                       std::span<const int> channels, const ResizeOptions& options) {
  check_resize_schedule(options.schedule);
  Work work{.data = planes.device().kind};
  if (planes.device().is_cpu()) {
    // The first image stands for all.
    work = resize_work(dense_view_of(images[0].pixels), images[0].shape, options.filter);
    work.bytes *= std::ssize(images);
    work.copied_bytes *= std::ssize(images);
  }
  return run_picked(work, options.schedule, [&](const Schedule& picked) {
    return resize_planes_as_picked(planes, images, channels,
                                   {options.filter, options.luma, picked});
  });
}

}  // namespace calotype::detail
