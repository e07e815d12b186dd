#include "runtime/codecs/png/png.h"
#include "tests/support/devices.h"

// The examples in docs/, which CMake extracts.
#include "gpu_examples.inc"
#include "library_examples.inc"
#include "tensors_examples.inc"

namespace calotype::test {
namespace {

TEST(Docs, TheLibraryExampleRuns) {
  const Bytes red = {255, 0, 0};
  EXPECT_EQ(thumbnail(red.data(), 1, 1), Bytes(size_t{64} * 64, 76));
  TemporaryFolder folder;
  folder.write("in/a.png", encode_png(Picture(3, 3).view()));
  EXPECT_EQ(prepare(folder / "in", folder / "out.npy"), 1);
  EXPECT_EQ(one_epoch(folder / "in"), 1);
}

TEST(Docs, TheTensorExamplesRun) {
  using testing::ElementsAre;
  testing::internal::CaptureStdout();
  first_steps();
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "tensor([[ 1, 16],\n        [ 4, 25],\n        [ 9, 36]], dtype=int64)\n");

  std::vector<int16_t> stereo = {32767, 32767, -3, 0};
  mix_into_left(stereo);
  EXPECT_THAT(stereo, ElementsAre(32767, 32767, -2, 0));

  const TemporaryFolder folder;
  save_npy(folder / "photos.npy", full({5, 8, 8}, 9, DType::u8));
  const Tensor batch = random_thumbnails(folder / "photos.npy", 1);
  EXPECT_EQ(batch.shape(), Dims({32, 48, 64}));
  EXPECT_THAT(batch.to_vector<int>(), testing::Each(9));
  EXPECT_THAT(corners(arange(12).view({3, 4})).to_vector<int>(), ElementsAre(0, 3, 8, 11));
}

TEST_P(EachGpu, TheExamplesInTheDocsRun) {
  EXPECT_EQ(elements_of(random_picks(device)), elements_of(random_picks("cpu")));
  if (device.kind == DeviceKind::cuda) {
    const Tensor theirs = full({5}, 3.0, device);
    square_theirs(theirs.data<float>(), 5, nullptr);
    EXPECT_THAT(theirs.to_vector<float>(), testing::Each(9));
  }
}

}  // namespace
}  // namespace calotype::test
