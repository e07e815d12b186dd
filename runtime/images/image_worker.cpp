#include "runtime/images/image_worker.h"

#include <fmt/core.h>

#include "runtime/images/needed_pixels.h"

namespace calotype {
namespace {

Region region_of(const SampleTransform& transform, Size picture) {
  const Region region = transform.crop.value_or(
      Region{0, 0, static_cast<int>(picture.width), static_cast<int>(picture.height)});
  const auto [left, top, width, height] = region;
  if (left < 0 || top < 0 || width < 1 || height < 1 || width > picture.width - left ||
      height > picture.height - top) {
    detail::refuse(fmt::format("the crop {}x{} at ({}, {}) is not inside the picture of {}x{}",
                               width, height, left, top, picture.width, picture.height));
  }
  return region;
}

/// Pillow's wider filters hold weights for every column and row of the source.
void check_weights_fit(Size picture, Filter filter) {
  const size_t bytes_each = filter == Filter::pil_lanczos ? 128 : 88;
  const bool is_wide = filter == Filter::pil_lanczos || filter == Filter::pil_bicubic;
  if (is_wide && bytes_each * (picture.width + picture.height) > decoding_budget) {
    throw Error(ErrorCode::too_large,
                fmt::format("{}x{} is too long for {}, whose weights would take over 1 GiB",
                            picture.width, picture.height, name(filter)));
  }
}

}  // namespace

void ImageWorker::decode(ByteSource& source, PictureSink sink, ChooseTransform choose) {
  const Recipe& recipe = settings_.recipe;
  const auto framing_of = [&](const Region& region) {
    return frame(recipe, region.width, region.height);
  };
  const auto reduction = [&](Size size) {
    check_weights_fit(size, recipe.filter);
    const SampleTransform transform = choose(size);
    // A crop's edges would fall between the pixels of a reduced picture.
    return recipe.fast_decode && !transform.crop
               ? most_reduction(framing_of(region_of(transform, size)))
               : 1;
  };
  const auto in_use = [&](Size size) {
    const Region region = region_of(choose(size), size);
    const detail::ResizeSpec spec =
        detail::spec_for(framing_of(region).shape, recipe.filter,
                         recipe.depth == 16 ? DType::u16 : DType::u8, recipe.channels());
    return in_whole_picture(detail::source_in_use(spec), region, size);
  };
  reader_.read(source, {reduction, in_use}, [&](const ImageView& pixels) {
    const ImageFacts& facts = reader_.facts();
    const SampleTransform transform = choose(facts.size);
    const Region region = region_of(transform, facts.size);
    sink({transform.crop ? part_of(pixels, region) : pixels, facts.header.luma,
          after_reduction(framing_of(region), facts.reduction, facts.orientation),
          facts.header.sample_bytes});
  });
}

void ImageWorker::decode_crop(ByteSource& source, ChooseTransform choose, bool is_known_whole,
                              FunctionRef<void(const ImageView&)> use) {
  const auto in_use = [&](Size size) {
    const Region region = region_of(choose(size), size);
    return in_whole_picture(
        {std::vector<uint8_t>(region.width, 1), std::vector<uint8_t>(region.height, 1)}, region,
        size);
  };
  reader_.read(source, {[](Size) { return 1; }, in_use, is_known_whole},
               [&](const ImageView& pixels) {
                 const Size size = reader_.facts().size;
                 use(part_of(pixels, region_of(choose(size), size)));
               });
}

std::span<const uint8_t> ImageWorker::make_row(ByteSource& source, ChooseTransform choose) {
  RowMaker& maker = row_maker_ ? *row_maker_ : row_maker_.emplace(settings_.recipe);
  // A GPU is worth its trip only for a batch, which WorkerTeam makes.
  const Schedule schedule =
      device_for(settings_.schedule.kind).is_cpu() ? settings_.schedule : Schedule();
  std::span<const uint8_t> row;
  decode(source, [&](const Picture& picture) { row = maker.make(picture, schedule); }, choose);
  return row;
}

}  // namespace calotype
