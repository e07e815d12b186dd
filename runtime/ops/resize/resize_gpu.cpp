#include "runtime/ops/resize/resize_gpu.h"

#include "calotype/core/error.h"
#include "runtime/dispatch/variants.h"
#include "runtime/ops/resize/recent_tables.h"
#include "runtime/ops/resize/resize_views.h"
#include "runtime/portable/resize_arguments.h"
#include "runtime/portable/resize_batch_table.h"
#include "runtime/portable/resize_tables.h"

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

GpuImage with_taps(const Tensor& pixels, const ResizeShape& shape, const ResizeOptions& options) {
  return {pixels, options.luma, recent_tables<make_gpu_taps>(options.filter, shape)};
}

}  // namespace

GpuImage make_gpu_image(const Tensor& image, const ResizeShape& shape, const ResizeOptions& options,
                        const Device& device) {
  Tensor pixels = image;
  if (image.device() != device || !image[0].is_contiguous()) {
    pixels = empty(image.shape(), {DType::u8, device}).copy_(image);
  }
  if (!goes_vertical_first(options.filter, shape.x.source, shape.y.source, shape.y.scaled)) {
    return with_taps(pixels, shape, options);
  }
  const Tensor shortened = empty({1, shape.y.count, shape.x.source}, {DType::u8, device});
  resize_on_gpu(shortened, std::array{with_taps(pixels, shape.only_down(), options)});
  return with_taps(shortened[0].unsqueeze(-1), shape.only_across(), options);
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
  const int64_t width = out.size(2);
  const int64_t height = out.size(1);
  const Buffer source = windows_over(batch.lowest, DType::u8, batch.last);
  const Buffer described(table.data<const int32_t>(), {{table.numel(), 1}});
  const Buffer to(out.data_ptr(), DType::u8,
                  {{width, 1}, {height, width}, {out.size(0), width * height}});
  with_batch_arguments(
      batch, source.raw(), described.raw(), to.raw(),
      [&](const auto*... arguments) { run_variant(variant, device, arguments...); });
  return schedule_of(variant);
}

}  // namespace calotype::detail
