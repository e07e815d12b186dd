#include "runtime/ops/pack.h"

#include "runtime/dispatch/pick.h"
#include "runtime/ops/operands.h"

namespace calotype::detail {

Buffer pixel_buffer(const Tensor& tensor, DType word) {
  const auto along = [&](int dim) {
    return Buffer::Dimension{tensor.size(dim), tensor.size(dim) == 1 ? 1 : tensor.stride(dim)};
  };
  return {tensor.data_ptr(), word, {along(2), along(1), along(0)}};
}

Buffer table_buffer(const Tensor& table, DType word) {
  return {table.data_ptr(), word, {{table.size(1), 1}, {table.size(0), table.size(1)}}};
}

void pack(const Tensor& out, const Tensor& planes, const Tensor& table, const Schedule& schedule) {
  static const VariantsByType variants("pack");
  const DType word = integer_dtype(out.element_size(), false);
  const Placement where = place("pack", out.device(), schedule);
  const Variant& variant =
      choose_variant(variants[word], pick_by_rule(out.nbytes(), where.schedule));
  run_variant(variant, where.device, pixel_buffer(planes, DType::u8).raw(),
              table_buffer(table, word).raw(), pixel_buffer(out, word).raw());
}

}  // namespace calotype::detail
