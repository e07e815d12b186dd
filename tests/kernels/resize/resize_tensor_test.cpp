#include "calotype/ops/resize.h"
#include "tests/support/devices.h"

namespace calotype::test {
namespace {

/// `image` is (H, W, C).
Bytes resized_view(const Tensor& image, Size size) {
  Picture source(static_cast<int>(image.size(1)), static_cast<int>(image.size(0)),
                 static_cast<int>(image.size(2)));
  source.pixels = elements_of(image);
  Picture output(static_cast<int>(size.width), static_cast<int>(size.height));
  resize(source.view(), output.view());
  return output.pixels;
}

TEST(ResizeTensor, AnyLayoutGivesThePixelsOfAnImageView) {
  Random random(1);
  const std::vector<Schedule> schedules = schedules_of("resize");
  for (int round = 0; round < 600; ++round) {
    const int channels = round % 2 == 0 ? 1 : 3;
    const Dims shape = {random.between(0, 3), random.between(1, 30), random.between(1, 30),
                        channels};
    const Tensor batch = scattered(shape, DType::u8, random);
    const Size size{random.between(1, 30), random.between(1, 30)};
    const Tensor out = scattered({shape[0], size.height, size.width}, DType::u8, random);
    const Schedule schedule = schedules[round / 2 % schedules.size()];
    on_device(device_for(schedule.kind), {batch, out},
              [&](const Tensors& t) { resize_out(t[1], t[0], {.schedule = schedule}); });
    for (int k = 0; k < shape[0]; ++k) {
      const Bytes expected = resized_view(batch[k], size);
      ASSERT_EQ(elements_of(out[k]), expected);
      const Tensor alone = resize(batch[k].squeeze(-1), size, {.schedule = schedule});
      ASSERT_EQ(alone.shape(), Dims({size.height, size.width}));
      ASSERT_EQ(elements_of(alone), expected);
    }
  }
}

TEST(ResizeTensor, ABatchMayMixSizes) {
  const Tensors images = {randint(0, 256, {9, 30, 3}, 1, DType::u8),
                          randint(0, 256, {20, 5, 1}, 2, DType::u8)};
  for (const Schedule& schedule : schedules_of("resize")) {
    const Tensor batch = resize_batch(images, {7, 8}, {.schedule = schedule});
    EXPECT_EQ(elements_of(batch[0]), resized_view(images[0], {7, 8}));
    EXPECT_EQ(elements_of(batch[1]), resized_view(images[1], {7, 8}));
  }
}

TEST(ResizeTensor, RowsMayLieFarApart) {
  const Tensor rows = sparse({4, 1 << 30}, DType::u8).slice(1, 0, 4).fill_(9);
  EXPECT_THAT(elements_of(resize(rows, {2, 2})), testing::Each(9));
}

TEST(ResizeTensor, OneHalfOfAnImageMayFillTheOther) {
  const Tensor sheet = randint(0, 256, {8, 16}, 1, DType::u8);
  const Bytes expected = resized_view(sheet.slice(1, 0, 10).unsqueeze(-1), {6, 8});
  resize_out(sheet.slice(1, 10), sheet.slice(1, 0, 10));
  EXPECT_EQ(elements_of(sheet.slice(1, 10)), expected);
  EXPECT_THAT([&] { resize_out(sheet.slice(1, 9), sheet.slice(1, 0, 10)); },
              fails_with(ErrorCode::invalid_argument, "overlaps"));
}

TEST(ResizeTensor, RefusesWhatIsNoImage) {
  EXPECT_THAT([] { resize(zeros({4, 4}), {2, 2}); }, fails_with(ErrorCode::wrong_type, "float32"));
  for (const Dims& shape : {Dims{4}, Dims{3, 4, 4}, Dims{1, 1, 4, 4, 1}}) {
    EXPECT_THAT([&] { resize(zeros(shape, DType::u8), {2, 2}); },
                fails_with(ErrorCode::invalid_argument, to_string(shape)));
  }
  EXPECT_THAT([] { resize(zeros({0, 4}, DType::u8), {2, 2}); },
              fails_with(ErrorCode::invalid_argument, "no pixels"));
}

}  // namespace
}  // namespace calotype::test
