#include "runtime/execute/picture_reader.h"

#include "calotype/tensor/factories.h"
#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/png/png.h"
#include "runtime/execute/executor.h"
#include "runtime/plan/recipes.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

Picture crop_of(const Picture& picture, const Region& region) {
  const ImageView all = picture.view();
  return Picture({all.row(region.top) + ptrdiff_t{region.left} * all.channels, region.width,
                  region.height, all.channels, all.stride});
}

/// The recipe's row of a region, or without one of the whole picture.
Bytes row_of(const Bytes& file, const ImageSettings& settings, std::optional<Region> region,
             bool is_known_whole = false) {
  MemoryBudget budget(decoding_budget);
  PictureReader reader(settings, budget);
  MemorySource source(file);
  const auto planner = [&](Size size) {
    Plan plan(size, settings.recipe.channels());
    if (region) {
      plan.crop({*region});
    }
    frame(plan, settings.recipe);
    return plan;
  };
  Tensor row;
  const auto use = [&](const Plan& plan, const Pixels& pixels) {
    Workspace workspace(settings.schedule);
    row = empty(plan.shape(), DType::u8);
    execute(plan, pixels, workspace, row);
  };
  reader.read(source, planner, use, is_known_whole);
  EXPECT_EQ(reader.decoders().library, settings.decoder == Decoding::fast ? 0 : 1);
  return row.to_vector<uint8_t>();
}

TEST(PictureReader, APlanWithACropGivesTheRowOfTheCroppedPicture) {
  Random random(1);
  for (const Schedule& schedule : cpu_schedules_of("resize")) {
    for (int round = 0; round < 12; ++round) {
      const Picture picture = random.noise(90, 70, round % 2 == 0 ? 3 : 1);
      const Region region{random.between(0, 40), random.between(0, 30), random.between(1, 50),
                          random.between(1, 40)};
      const ImageSettings settings{{.width = 24,
                                    .height = 17,
                                    .filter = static_cast<Filter>(round % filter_names.size()),
                                    .color = round < 8 ? Color::rgb : Color::gray},
                                   schedule};
      EXPECT_EQ(row_of(encode_png(picture.view()), settings, region),
                row_of(encode_png(crop_of(picture, region).view()), settings, {}))
          << name(schedule) << ", round " << round;
    }
  }
}

TEST(PictureReader, DecodingOnlyTheCropOfAJpegChangesNoPixel) {
  Random random(2);
  const Bytes file = encode_jpeg(random.noise(300, 200).view(), 90);
  for (int round = 0; round < 20; ++round) {
    const Region region{random.between(0, 200), random.between(0, 120), random.between(1, 100),
                        random.between(1, 80)};
    ImageSettings settings{{.width = 20, .height = 20, .filter = Filter::pil_bicubic}};
    const Bytes fast = row_of(file, settings, region);
    settings.decoder = Decoding::library;
    EXPECT_EQ(fast, row_of(file, settings, region));
  }
}

TEST(PictureReader, StopsBelowTheCropOnlyInAFileThatIsKnownToBeWhole) {
  Bytes file = encode_jpeg(Random(4).noise(300, 200).view(), 90);
  const auto top = [&](bool is_known_whole) {
    return row_of(file, {{.width = 50, .height = 29, .color = Color::rgb}}, Region{7, 3, 50, 29},
                  is_known_whole);
  };
  const Bytes expected = top(false);
  // Only a decoder that goes on to the end can notice this gap.
  file.erase(file.end() - 3000, file.end() - 2);
  EXPECT_EQ(top(true), expected);
  EXPECT_THAT([&] { top(false); }, fails_with(ErrorCode::bad_data, "damaged JPEG"));
  file.resize(file.size() - 2);
  EXPECT_THAT([&] { top(true); }, fails_with(ErrorCode::bad_data, "truncated JPEG"));
}

}  // namespace
}  // namespace calotype::test
