#include "runtime/compute/tensor/on_device.h"

#include <cstring>

#include "calotype/tensor/factories.h"
#include "runtime/compute/dispatch/variants.h"
#include "runtime/compute/tensor/planes.h"

namespace calotype::detail {
namespace {

DType word_of(const Tensor& tensor) {
  return integer_dtype(tensor.element_size(), false);
}

int32_t kind_of(DType dtype) {
  if (is_integer(dtype)) {
    return is_unsigned(dtype) ? unsigned_kind : signed_kind;
  }
  return is_float(dtype) ? float_kind : boolean_kind;
}

const Variant& variant_for(std::string_view kernel, const Tensor& to,
                           std::string_view method = {}) {
  return choose_variant(variants_of(kernel, name(word_of(to)), method),
                        {schedule_for(to.device().kind)});
}

/// With its dimensions in the order that they have in `model`'s memory.
Tensor in_order_of(const Tensor& model, const Tensor& tensor) {
  Dims order = innermost_first(model.strides());
  std::ranges::reverse(order);
  return tensor.permute(order);
}

bool is_dense(const Tensor& tensor) {
  return in_order_of(tensor, tensor).is_contiguous();
}

/// Whether both are one run of bytes, with the same elements in the same places.
bool are_alike_and_dense(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && is_dense(a) &&
         in_order_of(a, b).is_contiguous();
}

}  // namespace

void copy_on_device(const Tensor& to, const Tensor& from) {
  const bool converts = to.dtype() != from.dtype();
  const Variant& variant =
      converts ? variant_for("convert", to, name(word_of(from))) : variant_for("copy", to);
  const int32_t from_kind = kind_of(from.dtype());
  const int32_t to_kind = kind_of(to.dtype());
  Planes({&to, &from}).for_each(variant.schedule, [&](const Plane& plane) {
    const Buffer input = plane.buffer(plane.operands[1], word_of(from));
    const Buffer output = plane.buffer(plane.operands[0], word_of(to));
    converts ? run_variant(variant, to.device(), input.raw(), &from_kind, &to_kind, output.raw())
             : run_variant(variant, to.device(), input.raw(), output.raw());
  });
}

void copy_across_devices(const Tensor& to, const Tensor& from) {
  if (from.expand(to.shape()).numel() == 0) {
    return;
  }
  if (!to.device().is_cpu() && !from.device().is_cpu()) {
    to.copy_(from.to(Device()));
  } else if (are_alike_and_dense(to, from)) {
    to.device().is_cpu()
        ? gpu_of(from.device()).download(to.data_ptr(), from.data_ptr(), to.nbytes())
        : gpu_of(to.device()).upload(to.data_ptr(), from.data_ptr(), to.nbytes());
  } else if (to.dtype() == from.dtype() && to.shape() == from.shape() && is_dense(to)) {
    to.copy_(empty_like(to, from.device()).copy_(from));
  } else {
    // What crosses is `from` as it is, and not its broadcast or a wider type.
    to.copy_(empty_like(from, to.device()).copy_(from));
  }
}

void fill_on_device(const Tensor& to, const void* element) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  std::memcpy(&bits, element, to.element_size());
  const Variant& variant = variant_for("fill", to);
  Planes({&to}).for_each(variant.schedule, [&](const Plane& plane) {
    run_variant(variant, to.device(), &bits, plane.buffer(plane.operands[0], word_of(to)).raw());
  });
}

void tabulate_on_device(const Tensor& to, const Formula& formula) {
  const Variant& variant = variant_for("tabulate", to);
  const int32_t code = formula.code;
  const int32_t kind = kind_of(to.dtype());
  for (int64_t place = 0; place < to.numel(); place += Planes::largest) {
    const Tensor row = to.flatten().slice(0, place, place + Planes::largest);
    run_variant(variant, to.device(), &code, &formula.start, &formula.first, &formula.step, &place,
                &kind, Buffer(row.data_ptr(), word_of(to), {{row.numel(), 1}}).raw());
  }
}

}  // namespace calotype::detail
