#include <algorithm>

#include "runtime/kernels/resize/recent_tables.h"
#include "runtime/kernels/resize/run.h"
#include "runtime/portable/resize_arguments.h"

namespace calotype::detail {
namespace {

/// Whether the last dimension's elements can be taken as a run of bytes.
bool has_dense_pixels(const Tensor& tensor) {
  return tensor.element_size() == 1 || tensor.size(-1) == 1 || tensor.stride(-1) == 1;
}

/// With the last dimension in bytes, for the nearest filters.
Tensor as_bytes(const Tensor& tensor) {
  TensorMemory memory = tensor.memory();
  if (const int size = tensor.element_size(); size > 1) {
    std::ranges::for_each(memory.strides, [size](int64_t& stride) { stride *= size; });
    memory.strides[-1] = 1;
    memory.shape[-1] *= size;
  }
  memory.dtype = DType::u8;
  return Tensor(memory);
}

BatchImage describe(const Tensor& pixels, const ResizeJob& job, const GpuTaps* taps) {
  const auto along = [&](int dim) {
    return BatchImage::Axis{pixels.size(dim), pixels.size(dim) == 1 ? 0 : pixels.stride(dim)};
  };
  return {
      static_cast<const uint8_t*>(pixels.data_ptr()), along(0), along(1), along(2), job.luma, taps};
}

/// The kernel reaches every image by an offset from the lowest. CUDA's addresses allow that between
/// allocations, and OpenCL's do not. The images that it cannot reach go into one new allocation.
void bring_within_reach(std::span<ResizeJob> jobs, const Device& device, bool in_bytes) {
  const auto owner = jobs[0].source.memory().owner;
  const auto is_out_of_reach = [&](const ResizeJob& job) {
    return job.source.device() != device || (in_bytes && !has_dense_pixels(job.source)) ||
           !describe(in_bytes ? as_bytes(job.source) : job.source, job, nullptr).has_short_rows();
  };
  const bool moves_all =
      device.kind == DeviceKind::opencl && std::ranges::any_of(jobs, [&](const ResizeJob& job) {
        return is_out_of_reach(job) || job.source.memory().owner != owner;
      });
  // Aligned places get the copy's wide loads.
  const auto room_for = [&](const ResizeJob& job) {
    return moves_all || is_out_of_reach(job) ? (job.source.numel() + 15) / 16 * 16 : 0;
  };
  int64_t elements = 0;
  std::ranges::for_each(jobs, [&](const ResizeJob& job) { elements += room_for(job); });
  Tensor rest = elements == 0 ? Tensor() : empty({elements}, {jobs[0].source.dtype(), device});
  for (ResizeJob& job : jobs) {
    if (const int64_t room = room_for(job); room > 0) {
      job.source = rest.slice(0, 0, job.source.numel()).view(job.source.shape()).copy_(job.source);
      rest = rest.slice(0, room);
    }
  }
}

}  // namespace

void resize_on_gpu(const Tensor& out, JobAt job_at, Filter filter, const Device& device) {
  const bool in_bytes = is_nearest(filter);
  const auto is_far = [&](int64_t stride) {
    return std::abs(stride) * out.element_size() > INT32_MAX;
  };
  if (out.device() != device || (in_bytes && !has_dense_pixels(out)) ||
      (!out.is_contiguous() && std::ranges::any_of(out.strides(), is_far))) {
    const Tensor dense = empty(out.shape(), {out.dtype(), device});
    resize_on_gpu(dense, job_at, filter, device);
    out.copy_(dense);
    return;
  }
  std::vector<ResizeJob> jobs(out.size(0));
  for (int64_t k = 0; k < out.size(0); ++k) {
    jobs[k] = job_at(k);
  }
  bring_within_reach(jobs, device, in_bytes);

  const Tensor to = in_bytes ? as_bytes(out) : out;
  std::vector<std::shared_ptr<const GpuTaps>> taps;
  std::vector<BatchImage> images;
  for (const ResizeJob& job : jobs) {
    taps.push_back(
        recent_tables<make_gpu_taps>(spec_for(job.shape, filter, out.dtype(), out.size(3))));
    images.push_back(
        describe(in_bytes ? as_bytes(job.source) : job.source, job, taps.back().get()));
  }
  const BatchTable batch(images, to.dtype(), to.size(3));
  if (batch.table.size() > INT32_MAX || !std::ranges::all_of(images, &BatchImage::has_short_rows)) {
    throw Error(ErrorCode::too_large, "resize: the batch is too large for one launch");
  }
  const Variant& variant = choose_variant(variants_of("resize", name(to.dtype()), taps[0]->method),
                                          {schedule_for(device.kind)});
  const Tensor table = wrap(batch.table.data(), {std::ssize(batch.table)}).to(device);
  const Buffer source = windows_over(batch.lowest, to.dtype(), batch.last);
  const Buffer described(table.data<const int32_t>(), {{table.numel(), 1}});
  const auto along = [&](int dim) {
    return Buffer::Dimension{to.size(dim), to.size(dim) == 1 ? 1 : to.stride(dim)};
  };
  const Buffer output(to.data_ptr(), to.dtype(), {along(2), along(1), along(3), along(0)});
  with_batch_arguments(
      batch, source.raw(), described.raw(), output.raw(),
      [&](const auto*... arguments) { run_variant(variant, device, arguments...); });
}

}  // namespace calotype::detail
