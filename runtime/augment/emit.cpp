#include "runtime/augment/emit.h"

#include <algorithm>

#include "runtime/images/normaliser.h"
#include "runtime/ops/operands.h"
#include "runtime/portable/halide_buffer.h"

namespace calotype::augment {

void emit(const ImageView& picture, const Flips& flips, const Tensor& table, const Tensor& out,
          const Canvas& canvas) {
  using detail::Buffer;
  static const detail::VariantsByType kernels("emit");
  const ImageView from = flips.upside_down ? picture.upside_down() : picture;
  const int64_t channels = out.size(0);
  const bool are_bytes = out.dtype() == DType::u8;
  if (are_bytes && !flips.mirror && channels == from.channels && out.stride(2) == channels) {
    auto* const to = out.data<uint8_t>();
    for (int y = 0; y < from.height; ++y) {
      std::copy_n(from.row(y), from.row_bytes(), to + y * out.stride(1));
    }
    return;
  }
  const int64_t entries = are_bytes ? 1 : table.size(1);
  const DType type = are_bytes ? DType::u8 : word_for(table);
  canvas.run(
      kernels[type],
      Buffer(from.data, {{from.width, from.channels},
                         {channels, from.channels == 1 ? 0 : 1},
                         {from.height, from.stride}})
          .raw(),
      Buffer(are_bytes ? from.data : table.data_ptr(), type, {{entries, 1}, {channels, entries}})
          .raw(),
      &flips.mirror,
      Buffer(out.data_ptr(), type,
             {{from.width, out.stride(2)}, {channels, out.stride(0)}, {from.height, out.stride(1)}})
          .raw());
}

}  // namespace calotype::augment
