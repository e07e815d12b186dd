#include "runtime/images/wide_rows.h"

#include <utility>

#include "calotype/tensor/factories.h"
#include "runtime/images/normaliser.h"
#include "runtime/ops/resize/run.h"

namespace calotype {

Tensor wide_gray_of(const Tensor& picture, LumaWeights luma) {
  if (picture.size(2) == 1) {
    return picture;
  }
  const Tensor color = picture.contiguous();
  const Tensor gray = empty({color.size(0), color.size(1), 1}, DType::u16);
  const uint32_t red = luma.red;
  const uint32_t blue = luma.blue;
  const uint32_t green = (1 << 16) - red - blue;
  const auto* from = color.data<const uint16_t>();
  auto* to = gray.data<uint16_t>();
  for (int64_t k = 0, count = gray.numel(); k < count; ++k) {
    to[k] =
        (red * from[3 * k] + green * from[3 * k + 1] + blue * from[3 * k + 2] + (1 << 15)) >> 16;
  }
  return gray;
}

WideRows::WideRows(const Recipe& recipe)
    : recipe_(recipe),
      table_(is_float(recipe.dtype) ? normaliser_of(recipe).wide_table(recipe.dtype) : Tensor()) {}

Tensor WideRows::samples_of(const Picture& picture) const {
  const ImageView& pixels = picture.pixels;
  const Tensor bytes = detail::tensor_of(pixels).contiguous();
  const int channels = pixels.channels / picture.sample_bytes;
  // The picture outlives the call, so the view needs no owner, unless it is of a copy.
  const Tensor samples = picture.sample_bytes == 1
                             ? bytes.to(DType::u16)
                             : wrap(static_cast<const uint16_t*>(bytes.data_ptr()),
                                    {pixels.height, pixels.width, channels});
  if (channels > recipe_.channels()) {
    return wide_gray_of(samples, picture.luma);
  }
  return bytes.data_ptr() == pixels.data ? samples : samples.clone();
}

Tensor WideRows::make(const Picture& picture, const Schedule& schedule, Schedule& ran) {
  const auto& [shape, left, top] = picture.framing;
  const Tensor source = samples_of(picture);
  Tensor resized = empty({shape.y.count, shape.x.count, source.size(2)}, DType::u16);
  const detail::ResizeJob job{source, shape};
  ran = detail::run_resize(resized.unsqueeze(0), job, recipe_.filter, schedule);
  resized = resized.expand({shape.y.count, shape.x.count, recipe_.channels()});
  resized = recipe_.color == Color::bgr ? resized.flip(2) : resized;
  if (is_padded(recipe_, picture.framing)) {
    const Tensor whole = empty({recipe_.height, recipe_.width, recipe_.channels()}, DType::u16);
    for (int c = 0; c < recipe_.channels(); ++c) {
      whole.slice(2, c, c + 1).fill_(padding_of(recipe_, c));
    }
    whole.slice(0, top, top + shape.y.count).slice(1, left, left + shape.x.count).copy_(resized);
    resized = whole;
  }
  const bool is_planar = recipe_.layout == Layout::chw;
  row_ = (is_planar ? resized.permute({2, 0, 1}) : resized).contiguous();
  if (is_float(recipe_.dtype)) {
    const auto by_channel = [&](const Tensor& row) {
      return is_planar ? row.view({recipe_.channels(), -1})
                       : row.view({-1, recipe_.channels()}).t();
    };
    const Tensor samples = std::exchange(row_, empty(row_.shape(), recipe_.dtype));
    look_up_wide(by_channel(row_), by_channel(samples), table_);
  }
  return row_;
}

}  // namespace calotype
