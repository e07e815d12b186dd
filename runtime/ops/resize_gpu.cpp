#include "calotype/ops/resize_gpu.h"

#include "calotype/core/error.h"
#include "calotype/dispatch/variants.h"
#include "calotype/ops/recent_tables.h"
#include "calotype/ops/resize_batch_table.h"
#include "calotype/ops/resize_tables.h"
#include "calotype/ops/resize_views.h"
#include "calotype/tensor/halide_buffer.h"

namespace calotype::detail {

namespace {

/// The kernel reaches every image by an offset from the lowest. CUDA's addresses allow that between
/// allocations, and OpenCL's do not.
bool needs_packing(std::span<const GpuImage> images) {
  const auto owner = images[0].pixels.memory().owner;
  return images[0].pixels.device().kind == DeviceKind::opencl &&
         std::ranges::any_of(
             images, [&](const GpuImage& image) { return image.pixels.memory().owner != owner; });
}

std::vector<GpuImage> packed(std::span<const GpuImage> images) {
  // Aligned places get the copy's wide loads.
  const auto room_for = [](const GpuImage& image) { return (image.pixels.numel() + 15) / 16 * 16; };
  int64_t bytes = 0;
  for (const GpuImage& image : images) {
    bytes += room_for(image);
  }
  Tensor rest = empty({bytes}, {DType::u8, images[0].pixels.device()});
  std::vector<GpuImage> result(images.begin(), images.end());
  for (GpuImage& image : result) {
    image.pixels =
        rest.slice(0, 0, image.pixels.numel()).view(image.pixels.shape()).copy_(image.pixels);
    rest = rest.slice(0, room_for(image));
  }
  return result;
}

BatchTable table_for(std::span<const GpuImage> images) {
  std::vector<BatchImage> described;
  described.reserve(images.size());
  for (const auto& [pixels, luma, taps] : images) {
    const auto side = [&tensor = pixels](int dim) { return static_cast<int>(tensor.size(dim)); };
    described.push_back(
        {{pixels.data<const uint8_t>(), side(1), side(0), side(2), pixels.stride(0)},
         luma,
         taps.get()});
  }
  BatchTable batch(described);
  if (batch.table.size() > INT32_MAX) {
    throw Error(ErrorCode::too_large, "resize: the batch is too large for one launch");
  }
  return batch;
}

GpuImage with_taps(const Tensor& pixels, Size size, const ResizeOptions& options) {
  return {pixels, options.luma,
          recent_tables<make_gpu_taps>(
              options.filter, static_cast<int>(pixels.size(1)), static_cast<int>(pixels.size(0)),
              static_cast<int>(size.width), static_cast<int>(size.height))};
}

}  // namespace

GpuImage make_gpu_image(const Tensor& image, Size size, const ResizeOptions& options,
                        const Device& device) {
  Tensor pixels = image;
  if (image.device() != device || !image[0].is_contiguous()) {
    pixels = empty(image.shape(), {DType::u8, device}).copy_(image);
  }
  const int64_t width = image.size(1);
  if (goes_vertical_first(options.filter, static_cast<int>(width), static_cast<int>(image.size(0)),
                          static_cast<int>(size.height))) {
    const Tensor shortened = empty({1, size.height, width}, {DType::u8, device});
    resize_on_gpu(shortened, std::array{with_taps(pixels, {width, size.height}, options)});
    pixels = shortened[0].unsqueeze(-1);
  }
  return with_taps(pixels, size, options);
}

Schedule resize_on_gpu(const Tensor& out, std::span<const GpuImage> images) {
  const Device device = images[0].pixels.device();
  if (out.device() != device || !out.is_contiguous()) {
    const Tensor dense = empty(out.shape(), {DType::u8, device});
    const Schedule schedule = resize_on_gpu(dense, images);
    out.copy_(dense);
    return schedule;
  }
  if (needs_packing(images)) {
    return resize_on_gpu(out, packed(images));
  }
  const Variant& variant = choose_variant(variants_of("resize", "u8", images[0].taps->method),
                                          {schedule_for(device.kind)});
  const BatchTable batch = table_for(images);
  const Tensor table = wrap(batch.table.data(), {std::ssize(batch.table)}).to(device);
  constexpr int32_t zero = 0;
  const int64_t width = out.size(2);
  const int64_t height = out.size(1);
  const Buffer source = windows_over(batch.lowest, DType::u8, batch.last);
  run_variant(variant, device, source.raw(),
              Buffer(table.data<const int32_t>(), {{table.numel(), 1}}).raw(), &batch.most_x_taps,
              &batch.most_y_taps, &batch.shared_rows, &batch.all_gray, &zero,
              Buffer(out.data_ptr(), DType::u8,
                     {{width, 1}, {height, width}, {out.size(0), width * height}})
                  .raw());
  return schedule_of(variant);
}

}  // namespace calotype::detail
