#include "calotype/loader/loader.h"

#include <map>

#include "calotype/core/thread_pool.h"
#include "calotype/core/warnings.h"
#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/png/png.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

struct Loading : testing::Test {
  Loading() {
    Random random(1);
    for (int k = 10; k < 47; ++k) {
      const Bytes file = encode_jpeg(random.noise(40 + k, 50, k % 4 == 0 ? 1 : 3).view(), 80);
      folder.write(std::to_string(k % 3) + "/" + std::to_string(k) + ".jpg", file);
    }
  }

  [[nodiscard]] Loader loader(const LoaderOptions& options) const {
    using namespace transforms;
    return {Images(folder.path()),
            {RandomResizedCrop{{37, 20}}, RandomHorizontalFlip{}, TrivialAugmentWide{},
             ColorJitter{.hue = Range{-0.2, 0.2}}, ToTensor{}, Normalize{{0.5}, {0.2}},
             RandomErasing{.value = {}}},
            options};
  }

  static std::map<int64_t, Bytes> epoch_of(Loader& loader) {
    std::map<int64_t, Bytes> samples;
    for (const Batch& batch : loader.pass()) {
      for (int64_t k = 0; k < batch.images.size(0); ++k) {
        const Tensor image = batch.images[k];
        const auto* bytes = static_cast<const uint8_t*>(image.data_ptr());
        samples[batch.positions.at<int64_t>({k})] = Bytes(bytes, bytes + image.nbytes());
      }
    }
    return samples;
  }

  TemporaryFolder folder;
};

TEST_F(Loading, AMaskGetsItsImagesCropAndFlip) {
  folder.write("pairs/a.png", encode_png(Random(3).noise(30, 20).view()));
  const Images pictures(folder / "pairs");
  Loader pairs(pictures, {transforms::RandomCrop{{9, 11}}, transforms::RandomHorizontalFlip{}},
               {.color = Color::gray, .masks = pictures});
  int seen = 0;
  for (int epoch = 0; epoch < 6; ++epoch) {
    for (const Batch& batch : pairs.pass()) {
      ASSERT_EQ(batch.masks.numel(), 99);
      const auto* pixels = static_cast<const uint8_t*>(batch.images.data_ptr());
      EXPECT_TRUE(
          std::equal(pixels, pixels + 99, static_cast<const int64_t*>(batch.masks.data_ptr())));
      ++seen;
    }
  }
  EXPECT_EQ(seen, 6);
}

TEST_F(Loading, ThreadsBatchSizesAndInstructionSetsChangeNoSample) {
  Loader reference = loader({.batch_size = 100});
  const std::array epochs = {epoch_of(reference), epoch_of(reference), epoch_of(reference)};
  ASSERT_EQ(epochs[0].size(), 37);
  EXPECT_NE(epochs[0], epochs[1]);
  Random random(2);
  for (int round = 0; round < 12; ++round) {
    const ThreadLimit limit(random.between(1, 8));
    const auto isa = static_cast<Isa>(round % 3);
    Loader other = loader({.batch_size = random.between(1, 12),
                           .shuffle = true,
                           .schedule = {ScheduleKind::simd, cpu_has(isa) ? isa : Isa::baseline}});
    for (const auto& expected : epochs) {
      EXPECT_TRUE(epoch_of(other) == expected) << "round " << round;
    }
  }
}

TEST_F(Loading, PassesMayStopAnywhereAndOutliveTheirLoader) {
  const ThreadLimit limit(4);
  Loader whole = loader({.batch_size = 5});
  const std::map<int64_t, Bytes> expected = epoch_of(whole);
  for (int64_t done = 0; done <= whole.size(); ++done) {
    Loader stopped = loader({.batch_size = 5});
    Loader::Pass pass = stopped.pass();
    for (int64_t k = 0; k < done; ++k) {
      ASSERT_TRUE(pass.next());
    }
    whole.seek(stopped.position());
    EXPECT_TRUE(epoch_of(whole) == std::map(expected.lower_bound(5 * done), expected.end()));
    stopped = whole;
    EXPECT_EQ(pass.next().has_value(), done < whole.size());
  }
}

TEST_F(Loading, APassThatIsLeftEarlyStillTakesAnEpoch) {
  Loader whole = loader({.batch_size = 5});
  epoch_of(whole);
  Loader left = loader({.batch_size = 5});
  ASSERT_TRUE(left.pass().next());
  EXPECT_EQ(left.coming_epoch(), 1);
  EXPECT_TRUE(epoch_of(left) == epoch_of(whole));
}

TEST_F(Loading, UnshuffledRanksGetEachImageOnceInEquallyManyBatches) {
  std::vector<int> times(37);
  for (int rank = 0; rank < 4; ++rank) {
    Loader share = loader({.batch_size = 3, .rank = rank, .world_size = 4});
    int batches = 0;
    for (const Batch& batch : share.pass()) {
      ++batches;
      for (const int64_t position : batch.positions.to_vector<int64_t>()) {
        ++times[position];
      }
    }
    EXPECT_EQ(batches, 4);
    EXPECT_EQ(share.size(), 4);
  }
  EXPECT_EQ(times, std::vector(37, 1));
}

TEST_F(Loading, DropLastGivesFullBatchesAndAWholeBadClassIsThrown) {
  const WarningHandler before = set_warning_handler([](std::string_view) {});
  folder.write("0/12.jpg", std::string_view("no picture"));
  Loader full = loader({.batch_size = 4, .drop_last = true});
  int64_t samples = 0;
  for (const Batch& batch : full.pass()) {
    samples += batch.images.size(0);
  }
  EXPECT_EQ(samples, 36);
  for (int k = 0; k < 5; ++k) {
    folder.write("lost/" + std::to_string(k) + ".jpg", std::string_view("no picture"));
  }
  Loader careful = loader({});
  EXPECT_THAT([&] { epoch_of(careful); }, fails_with(ErrorCode::bad_data, "class 'lost'"));
  Loader careless = loader({.skips_any_number = true});
  EXPECT_EQ(epoch_of(careless).size(), 36);
  set_warning_handler(before);
}

TEST_F(Loading, ADamagedFileIsNamedOnceOrThrown) {
  folder.write("0/12.jpg", std::string_view("no picture"));
  static int warnings = 0;
  warnings = 0;
  const WarningHandler before = set_warning_handler([](std::string_view) { ++warnings; });
  Loader skipping = loader({.batch_size = 4, .shuffle = true});
  EXPECT_EQ(epoch_of(skipping).size() + epoch_of(skipping).size(), 72);
  set_warning_handler(before);
  EXPECT_EQ(warnings, 1);
  Loader strict = loader({.strict = true});
  EXPECT_THAT([&] { epoch_of(strict); }, fails_with(ErrorCode::bad_data, "0/12.jpg: "));
}

TEST_F(Loading, ASplitKeepsTheClassesAndTransformsNeedAPossibleOrder) {
  const Images images(folder.path());
  const auto [train, val] = images.split(0.25);
  EXPECT_EQ(std::pair(train.size(), val.size()), std::pair(int64_t{28}, int64_t{9}));
  for (int64_t k = 0; k < val.size(); ++k) {
    EXPECT_EQ(val.label(k), k / 3);
    EXPECT_EQ(val.path(k).parent_path().filename(), val.classes()[k / 3]);
  }
  const transforms::Compose steps = {transforms::ToTensor{}, transforms::Resize{9}};
  EXPECT_THAT([&] { return Loader(images, steps); },
              fails_with(ErrorCode::invalid_argument, "transform 1 cannot run"));
}

}  // namespace
}  // namespace calotype::test
