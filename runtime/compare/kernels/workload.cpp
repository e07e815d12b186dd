#include "runtime/compare/kernels/workload.h"

#include "calotype/ops/gather.h"
#include "calotype/tensor/factories.h"
#include "runtime/compare/kernels/reference.h"
#include "runtime/compute/dispatch/pick.h"

namespace calotype::measure {
namespace {

Dims shape_of(Size size) {
  return {size.height, size.width};
}

/// Any bits will do for what is only moved, and for integers.
Tensor random_bits(const Dims& shape, DType dtype, uint64_t seed) {
  const int64_t words = (detail::count_elements(shape, size_of(dtype)) * size_of(dtype) + 7) / 8;
  const TensorMemory memory = randint(INT64_MIN, INT64_MAX, {words}, seed).memory();
  return Tensor({.data = memory.data, .dtype = dtype, .shape = shape, .owner = memory.owner});
}

Tensor noise(const Dims& shape, DType dtype, uint64_t seed) {
  return is_float(dtype) ? rand(shape, seed, dtype) : random_bits(shape, dtype, seed);
}

KernelWorkload elementwise_workload(const Case& what) {
  const KernelInfo& kernel = info_of(what.kernel);
  Tensors inputs;
  for (int seed = 1; seed <= kernel.inputs; ++seed) {
    inputs.push_back(noise(shape_of(what.output), what.dtype, seed));
  }
  return {what, inputs, empty(shape_of(what.output), what.dtype), kernel.run, kernel.reference};
}

MutableImageView view_of(const Tensor& image) {
  return {image.data<uint8_t>(), static_cast<int>(image.size(1)), static_cast<int>(image.size(0)),
          image.dim() == 3 ? static_cast<int>(image.size(2)) : 1};
}

/// `out` is (H, W) for gray, or else (H, W, C).
void resize_plainly(const Tensor& in, const Tensor& out, Filter filter) {
  if (out.dim() == 2 && out.dtype() == DType::u8) {
    reference_resize(view_of(in), view_of(out), filter);
    return;
  }
  const auto with_channels = [](const Tensor& image) {
    return image.dim() == 2 ? image.unsqueeze(-1) : image;
  };
  reference_resize_channels(with_channels(in), with_channels(out), filter);
}

Dims shape_of(Size size, int64_t channels) {
  return channels > 1 ? Dims{size.height, size.width, channels} : shape_of(size);
}

KernelWorkload resize_workload(const Case& what) {
  const Filter filter = what.filter;
  return {what,
          {noise(shape_of(what.source, what.channels), what.dtype, 1)},
          empty(shape_of(what.output, what.channels), what.dtype),
          [filter](const Tensor& out, const Tensors& in, const Schedule& schedule) {
            const Tensor batch = (out.dim() == 2 ? out.unsqueeze(-1) : out).unsqueeze(0);
            return resize_batch_out(batch, in, {.filter = filter, .schedule = schedule});
          },
          [filter](const Tensor& out, const Tensors& in) { resize_plainly(in[0], out, filter); },
          resize_tolerance(what.dtype, filter)};
}

}  // namespace

KernelWorkload WorkloadMaker::make_gather(const Case& what) {
  if (matrix_.shape() != shape_of(what.source) || matrix_.dtype() != what.dtype) {
    matrix_ = Tensor();
    matrix_ = random_bits(shape_of(what.source), what.dtype, 1);
  }
  const Dims picks = what.rows ? Dims{what.output.height} : shape_of(what.output);
  Tensors inputs = {matrix_, randint(-what.source.height, what.source.height, picks, 2)};
  if (!what.rows) {
    inputs.push_back(randint(-what.source.width, what.source.width, picks, 3));
  }
  return {what, inputs, empty(shape_of(what.output), what.dtype),
          [](const Tensor& out, const Tensors& in, const Schedule& schedule) {
            return in.size() == 2 ? gather_out(out, in[0], in[1], schedule)
                                  : gather_out(out, in[0], in[1], in[2], schedule);
          },
          [](const Tensor& out, const Tensors& in) {
            reference_gather(out, in[0], std::span(in).subspan(1));
          }};
}

KernelWorkload WorkloadMaker::make(const Case& what) {
  if (what.kernel == Kernel::gather) {
    return make_gather(what);
  }
  matrix_ = Tensor();
  return what.kernel == Kernel::resize ? resize_workload(what) : elementwise_workload(what);
}

KernelWorkload workload_on_pictures(const Case& what, const Tensors& pictures) {
  const Filter filter = what.filter;
  const auto [width, height] = what.output;
  const Dims shape = what.channels > 1 ? Dims{what.pictures, height, width, what.channels}
                                       : Dims{what.pictures, height, width};
  return {what, pictures, empty(shape, DType::u8),
          [filter](const Tensor& out, const Tensors& in, const Schedule& schedule) {
            if (out.dim() == 4) {
              for (int64_t k = 0; k < std::ssize(in); ++k) {
                resize_channels_out(out[k], in[k], {.filter = filter, .schedule = schedule});
              }
              return last_pick().schedule;
            }
            return resize_batch_out(out, in, {.filter = filter, .schedule = schedule});
          },
          [filter](const Tensor& out, const Tensors& in) {
            for (int64_t k = 0; k < std::ssize(in); ++k) {
              resize_plainly(in[k], out[k], filter);
            }
          }};
}

}  // namespace calotype::measure
