#include "calotype/ops/pack.h"

#include "calotype/dispatch/pick.h"
#include "calotype/ops/operands.h"
#include "calotype/tensor/halide_buffer.h"

namespace calotype::detail {

void pack(const Tensor& out, const Tensor& planes, const Tensor& table, const Schedule& schedule) {
  static const VariantsByType variants("pack");
  const DType word = integer_dtype(out.element_size(), false);
  const Placement where = place("pack", out.device(), schedule);
  const Variant& variant =
      choose_variant(variants[word], pick_by_rule(out.nbytes(), where.schedule));
  const auto buffer_of = [](const Tensor& tensor, DType dtype) {
    const auto along = [&](int dim) {
      return Buffer::Dimension{tensor.size(dim), tensor.size(dim) == 1 ? 1 : tensor.stride(dim)};
    };
    return Buffer(tensor.data_ptr(), dtype, {along(2), along(1), along(0)});
  };
  run_variant(variant, where.device, buffer_of(planes, DType::u8).raw(),
              Buffer(table.data_ptr(), word, {{256, 1}, {table.size(0), 256}}).raw(),
              buffer_of(out, word).raw());
}

}  // namespace calotype::detail
