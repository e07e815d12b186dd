#include "runtime/images/image_worker.h"

#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/png/png.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

Picture crop_of(const Picture& picture, const Region& region) {
  const ImageView all = picture.view();
  return Picture({all.row(region.top) + ptrdiff_t{region.left} * all.channels, region.width,
                  region.height, all.channels, all.stride});
}

Picture flipped(const Picture& picture, const SampleTransform& transform) {
  Picture result = picture;
  for (int y = 0; y < picture.height; ++y) {
    for (int x = 0; x < picture.width; ++x) {
      for (int c = 0; c < picture.channels; ++c) {
        result.at(x, y, c) = picture.at(transform.flip_horizontal ? picture.width - 1 - x : x,
                                        transform.flip_vertical ? picture.height - 1 - y : y, c);
      }
    }
  }
  return result;
}

Picture row_of(const Bytes& file, const ImageSettings& settings, const SampleTransform& transform) {
  MemoryBudget budget(decoding_budget);
  ImageWorker worker(settings, budget);
  MemorySource source(file);
  const Recipe& recipe = settings.recipe;
  const auto row = worker.make_row(source, [&](Size) { return transform; });
  EXPECT_EQ(worker.reader().facts().took_fast_path, settings.decoder == Decoding::fast);
  return Picture({row.data(), recipe.width, recipe.height, recipe.channels()});
}

TEST(ImageWorker, ATransformGivesTheRowOfTheCroppedPictureFlipped) {
  Random random(1);
  for (const Schedule& schedule : cpu_schedules_of("resize")) {
    for (int round = 0; round < 12; ++round) {
      const Picture picture = random.noise(90, 70, round % 2 == 0 ? 3 : 1);
      const Region region{random.between(0, 40), random.between(0, 30), random.between(1, 50),
                          random.between(1, 40)};
      const SampleTransform transform{region, round % 4 >= 2, round % 3 == 0};
      const ImageSettings settings{{.width = 24,
                                    .height = 17,
                                    .filter = static_cast<Filter>(round % filter_names.size()),
                                    .color = round < 8 ? Color::rgb : Color::gray},
                                   schedule};
      const Picture plain = row_of(encode_png(crop_of(picture, region).view()), settings, {});
      EXPECT_EQ(row_of(encode_png(picture.view()), settings, transform).pixels,
                flipped(plain, transform).pixels)
          << name(schedule) << ", round " << round;
    }
  }
}

TEST(ImageWorker, DecodingOnlyTheCropOfAJpegChangesNoPixel) {
  Random random(2);
  const Bytes file = encode_jpeg(random.noise(300, 200).view(), 90);
  for (int round = 0; round < 20; ++round) {
    const SampleTransform transform{Region{random.between(0, 200), random.between(0, 120),
                                           random.between(1, 100), random.between(1, 80)}};
    ImageSettings settings{{.width = 20, .height = 20, .filter = Filter::pil_bicubic}};
    const Picture fast = row_of(file, settings, transform);
    settings.decoder = Decoding::library;
    EXPECT_EQ(fast.pixels, row_of(file, settings, transform).pixels);
  }
}

TEST(ImageWorker, RefusesACropOutsideThePicture) {
  const Bytes file = encode_png(Random(3).noise(9, 8).view());
  EXPECT_THAT([&] { row_of(file, {}, {Region{5, 0, 5, 8}}); },
              fails_with(ErrorCode::invalid_argument, "not inside the picture of 9x8"));
}

}  // namespace
}  // namespace calotype::test
