#include "runtime/images/row_maker.h"

#include "runtime/images/normaliser.h"
#include "runtime/ops/pack.h"
#include "runtime/ops/resize/resize_views.h"

namespace calotype {

Tensor by_channel(const Tensor& rows, const Recipe& recipe) {
  const int64_t count = rows.size(0);
  return recipe.layout == Layout::chw ? rows.view({count, recipe.channels(), -1})
                                      : rows.view({count, -1, recipe.channels()}).transpose(1, 2);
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

std::optional<int> channel_for(const Recipe& recipe, const Picture& picture, int plane) {
  if (recipe.color == Color::gray || picture.pixels.channels == 1) {
    return std::nullopt;
  }
  return recipe.color == Color::bgr ? 2 - plane : plane;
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
    pick_ = {.schedule = schedule_,
             .reason = schedule.kind == ScheduleKind::automatic ? Reason::rule : Reason::asked};
    return bytes_of(row);
  }
  const auto& [shape, left, top] = picture.framing;
  auto* const planes = planes_.data<uint8_t>();
  Work work = detail::resize_work(picture.pixels, shape, recipe_.filter);
  // One picture's trip to a GPU would hold up the decoding.
  work.copied_bytes = 0;
  pick_ = calotype::pick(work, schedule);
  const auto resize_to = [&](int plane, int depth, std::optional<int> channel) {
    const int64_t corner = (int64_t{plane} * recipe_.height + top) * recipe_.width + left;
    schedule_ =
        detail::resize_on_cpu(picture.pixels,
                              {planes + corner * depth, shape.x.count, shape.y.count, depth,
                               ptrdiff_t{recipe_.width} * depth},
                              shape, {recipe_.filter, picture.luma, pick_.schedule}, channel);
  };
  const bool is_gray = !channel_for(recipe_, picture, 0);
  const bool is_interleaved = !is_gray && detail::is_vector_schedule(pick_.schedule);
  if (is_padded(recipe_, picture.framing)) {
    pad(is_interleaved);
  }
  Tensor resized = planes_;
  if (is_gray && !recipe_.pad_color) {
    resize_to(0, 1, std::nullopt);
    resized = planes_.slice(1, 0, 1).expand(planes_.shape());
  } else if (is_interleaved) {
    resize_to(0, 3, std::nullopt);
    resized = planes_.view({1, recipe_.height, recipe_.width, 3}).permute({0, 3, 1, 2});
    resized = recipe_.color == Color::bgr ? resized.flip(1) : resized;
  } else {
    for (int plane = 0; plane < recipe_.channels(); ++plane) {
      resize_to(plane, 1, channel_for(recipe_, picture, plane));
    }
  }
  return bytes_of(packer_.pack(resized, schedule_));
}

}  // namespace calotype
