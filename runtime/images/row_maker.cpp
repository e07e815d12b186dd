#include "runtime/images/row_maker.h"

#include "runtime/images/normaliser.h"
#include "runtime/ops/pack.h"
#include "runtime/ops/resize/run.h"

namespace calotype {

Tensor by_channel(const Tensor& rows, const Recipe& recipe) {
  const int64_t count = rows.size(0);
  return recipe.layout == Layout::chw ? rows.view({count, recipe.channels(), -1})
                                      : rows.view({count, -1, recipe.channels()}).transpose(1, 2);
}

Tensor framed_part(const Tensor& canvas, const Framing& framing) {
  const auto& [shape, left, top] = framing;
  return canvas.slice(1, top, top + shape.y.count).slice(2, left, left + shape.x.count);
}

Packer::Packer(const Recipe& recipe, const Device& device)
    : recipe_(recipe), table_(normaliser_of(recipe).table(recipe.dtype).to(device)) {}

Tensor Packer::pack(const Tensor& planes, const Schedule& schedule) {
  const int64_t count = planes.size(0);
  const int64_t channels = planes.size(1);
  const Tensor ordered = recipe_.layout == Layout::hwc ? planes.permute({0, 2, 3, 1}) : planes;
  if (recipe_.dtype == DType::u8 && ordered.is_contiguous()) {
    return ordered;
  }
  if (rows_.size(0) != count) {
    rows_ = empty(recipe_.shape(count), {recipe_.dtype, planes.device()});
  }
  detail::pack(by_channel(rows_, recipe_), planes.view({count, channels, -1}), table_, schedule);
  return rows_;
}

RowMaker::RowMaker(const Recipe& recipe)
    : recipe_(recipe),
      planes_(empty({1, recipe.channels(), recipe.height, recipe.width}, DType::u8)),
      packer_(recipe, {}) {
  if (recipe.depth == 16) {
    wide_.emplace(recipe);
  }
}

void RowMaker::pad(bool is_interleaved) {
  auto* const bytes = planes_.data<uint8_t>();
  if (!recipe_.pad_color) {
    std::fill_n(bytes, planes_.numel(), recipe_.pad_value);
    return;
  }
  const Tensor planes = is_interleaved ? planes_.view({-1, 3}).t() : planes_[0];
  for (int c = 0; c < recipe_.channels(); ++c) {
    planes[c].fill_(is_interleaved ? recipe_.pad_color->at(c) : padding_of(recipe_, c));
  }
}

std::span<const uint8_t> RowMaker::make(const Picture& picture, const Schedule& schedule) {
  if (wide_) {
    const Tensor row = wide_->make(picture, schedule, schedule_);
    pick_ = last_pick();
    return bytes_of(row);
  }
  const Framing& framing = picture.framing;
  const bool is_interleaved = recipe_.channels() == 3 && picture.pixels.channels == 3;
  // As (1, H, W, C).
  const Tensor whole = is_interleaved ? planes_.view({1, recipe_.height, recipe_.width, 3})
                                      : planes_.slice(1, 0, 1).permute({0, 2, 3, 1});
  const auto framed = [&](const Tensor& canvas) { return framed_part(canvas, framing); };
  const detail::ResizeJob job{detail::tensor_of(picture.pixels), framing.shape, picture.luma};
  Work work = detail::resize_work(framed(whole), job, recipe_.filter);
  // One picture's trip to a GPU would hold up the decoding.
  work.copied_bytes = 0;
  pick_ = calotype::pick(work, schedule);
  if (is_padded(recipe_, framing)) {
    pad(is_interleaved);
  }
  schedule_ = detail::run_resize(framed(whole), job, recipe_.filter, pick_.schedule);

  Tensor resized = whole.permute({0, 3, 1, 2});
  if (is_interleaved) {
    resized = recipe_.color == Color::bgr ? resized.flip(1) : resized;
  } else if (recipe_.pad_color) {
    // The padding differs between the planes, so each needs a copy of the gray.
    framed(planes_.slice(1, 1).permute({0, 2, 3, 1})).copy_(framed(whole));
    resized = planes_;
  } else {
    resized = resized.expand(planes_.shape());
  }
  return bytes_of(packer_.pack(resized, schedule_));
}

}  // namespace calotype
