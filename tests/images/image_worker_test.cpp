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

Picture row_of(const Bytes& file, const ImageSettings& settings, const SampleTransform& transform) {
  MemoryBudget budget(decoding_budget);
  ImageWorker worker(settings, budget);
  MemorySource source(file);
  const Recipe& recipe = settings.recipe;
  const auto row = worker.make_row(source, [&](Size) { return transform; });
  EXPECT_EQ(worker.reader().decoders().library, settings.decoder == Decoding::fast ? 0 : 1);
  return Picture({row.data(), recipe.width, recipe.height, recipe.channels()});
}

TEST(ImageWorker, ATransformGivesTheRowOfTheCroppedPicture) {
  Random random(1);
  for (const Schedule& schedule : cpu_schedules_of("resize")) {
    for (int round = 0; round < 12; ++round) {
      const Picture picture = random.noise(90, 70, round % 2 == 0 ? 3 : 1);
      const Region region{random.between(0, 40), random.between(0, 30), random.between(1, 50),
                          random.between(1, 40)};
      const SampleTransform transform{region};
      const ImageSettings settings{{.width = 24,
                                    .height = 17,
                                    .filter = static_cast<Filter>(round % filter_names.size()),
                                    .color = round < 8 ? Color::rgb : Color::gray},
                                   schedule};
      const Picture plain = row_of(encode_png(crop_of(picture, region).view()), settings, {});
      EXPECT_EQ(row_of(encode_png(picture.view()), settings, transform).pixels, plain.pixels)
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

TEST(ImageWorker, StopsBelowTheCropOnlyInAFileThatIsKnownToBeWhole) {
  Bytes file = encode_jpeg(Random(4).noise(300, 200).view(), 90);
  MemoryBudget budget(decoding_budget);
  ImageWorker worker({}, budget);
  const auto top_of = [&](const Bytes& bytes, bool is_known_whole) {
    MemorySource source(bytes);
    Bytes pixels;
    worker.decode_crop(
        source, [](Size) { return SampleTransform{Region{7, 3, 50, 29}}; }, is_known_whole,
        [&](const ImageView& crop) { pixels = Picture(crop).pixels; });
    return pixels;
  };
  const Bytes expected = top_of(file, false);
  // Only a decoder that goes on to the end can notice this gap.
  file.erase(file.end() - 3000, file.end() - 2);
  EXPECT_EQ(top_of(file, true), expected);
  EXPECT_THAT([&] { top_of(file, false); }, fails_with(ErrorCode::bad_data, "damaged JPEG"));
  file.resize(file.size() - 2);
  EXPECT_THAT([&] { top_of(file, true); }, fails_with(ErrorCode::bad_data, "truncated JPEG"));
}

TEST(ImageWorker, RefusesACropOutsideThePicture) {
  const Bytes file = encode_png(Random(3).noise(9, 8).view());
  EXPECT_THAT([&] { row_of(file, {}, {Region{5, 0, 5, 8}}); },
              fails_with(ErrorCode::invalid_argument, "not inside the picture of 9x8"));
}

}  // namespace
}  // namespace calotype::test
