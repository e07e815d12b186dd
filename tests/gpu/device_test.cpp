// Tensors that live on a GPU. The kernels' own cases are in ops/, and run on every schedule.

#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <thread>

#include "calotype/calotype.h"
#include "tests/support/devices.h"
#include "tests/support/reference_resize.h"

namespace calotype::test {
namespace {

using testing::ElementsAre;

Bytes fetched(const Tensor& tensor) {
  return elements_of(tensor.cpu());
}

TEST(Device, NamesGoBothWays) {
  for (const char* text : {"cpu", "cuda:0", "opencl:12"}) {
    EXPECT_EQ(name(Device(text)), text);
  }
  EXPECT_EQ(ones({2}).to(Device(DeviceKind::cpu, 1)).device(), Device("cpu"));
  EXPECT_EQ(Device("cuda"), Device(DeviceKind::cuda, 0));
  EXPECT_THAT([] { return Device("gpu"); }, fails_with(ErrorCode::invalid_argument, "cpu, cuda"));
  for (const char* text : {"cuda:", "cuda:-1", "cuda:1x", "cpu:1"}) {
    EXPECT_THAT([&] { return Device(text); }, fails_with(ErrorCode::invalid_argument, text));
  }
}

TEST_P(EachGpu, AnyLayoutGoesThereAndBack) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    const DType dtype = dtypes_from(DType::boolean, DType::f64)[round % dtype_count];
    const Tensor sent = scattered(random_shape(random, 4, 70), dtype, random);
    const Tensor there = sent.to(device);
    ASSERT_EQ(there.device(), device);
    ASSERT_EQ(elements_of(scattered(sent.shape(), dtype, random).copy_(there)), elements_of(sent));
    on_device(device, {sent, scattered(sent.shape(), dtype, random)}, [&](const Tensors& views) {
      ASSERT_EQ(fetched(views[0]), elements_of(sent));
      ASSERT_EQ(fetched(views[1].copy_(views[0]).flatten()), elements_of(sent));
      ASSERT_EQ(fetched(views[1].fill_(1)), elements_of(ones_like(sent)));
      ASSERT_EQ(fetched(views[1].copy_(sent)), elements_of(sent));
    });
  }
  EXPECT_THAT(zeros({2, 2})
                  .t()
                  .expand({1, 2, 2})
                  .copy_(arange(4, {DType::f32, device}).view({1, 2, 2}))
                  .to_vector<int>(),
              ElementsAre(0, 1, 2, 3));
  const Tensor large = randint(0, 256, {13'000'001}, 1, DType::u8);
  EXPECT_TRUE(large.to(device).clone().to_vector<uint8_t>() == large.to_vector<uint8_t>());
}

TEST_P(EachGpu, EveryCastGivesTheCpusBits) {
  Random random(2);
  const Tensor edges =
      tensor({0.0,     -0.0,    0.5,     -0.9,    1.5,     127.5,     128.0,    -128.9,
              255.9,   65519.0, 65520.0, 2049.0,  0x1p-25, 0x1.8p-24, 0x1p-140, 0x1p31,
              -0x1p31, 0x1p32,  0x1p63,  -0x1p63, 0x1p64,  1e300},
             DType::f64);
  for (const DType from : dtypes_from(DType::boolean, DType::f64)) {
    const Tensor source = guarded({3000}, from, random, Flush::end);
    source.slice(0, 0, edges.numel()).copy_(edges);
    for (const DType to : dtypes_from(DType::boolean, DType::f64)) {
      const Tensor expected = source.to(to);
      const Tensor result = source.to(device).to(to).cpu();
      for (int64_t k = 0; k < source.numel(); ++k) {
        // A NaN stays one, but which is not promised.
        if (!std::isnan(expected[k].item<double>()) || !std::isnan(result[k].item<double>())) {
          ASSERT_EQ(elements_of(result[k]), elements_of(expected[k]))
              << source[k] << " gave " << result[k] << " and not " << expected[k];
        }
      }
    }
  }
}

TEST_P(EachGpu, FactoriesGiveTheCpusValues) {
  const Dims shape = {3, 1001};
  const auto expect_same = [&](DType dtype, const auto& make) {
    const Tensor there = make(TensorOptions(dtype, device));
    EXPECT_EQ(there.device(), device);
    EXPECT_EQ(fetched(there), elements_of(make(dtype))) << there;
  };
  for (const DType dtype : dtypes_from(DType::boolean, DType::f64)) {
    expect_same(dtype, [&](TensorOptions options) { return zeros(shape, options); });
    expect_same(dtype, [&](TensorOptions options) { return full(shape, 7.3, options); });
    expect_same(dtype, [&](TensorOptions options) { return arange(120, 0, -7, options); });
    expect_same(dtype, [&](TensorOptions options) { return arange(0.3, 100, 0.07, options); });
    const int64_t high = dtype == DType::boolean ? 2 : 100;
    expect_same(dtype, [&](TensorOptions options) { return randint(0, high, shape, 5, options); });
  }
  expect_same(DType::i64, [&](TensorOptions options) {
    return randint(INT64_MIN, INT64_MAX, shape, 6, options);
  });
  for (const auto& [dtype, rounding] :
       {std::pair(DType::f16, 0x1p-8), {DType::f32, 1e-5}, {DType::f64, 1e-13}}) {
    expect_same(dtype, [&](TensorOptions options) { return rand(shape, 7, options); });
    EXPECT_THAT(randn(shape, 8, {dtype, device}).to_vector<double>(),
                testing::Pointwise(testing::DoubleNear(rounding),
                                   randn(shape, 8, dtype).to_vector<double>()));
  }
  EXPECT_EQ(ones_like(rand(shape, 1, device), DType::u8).device(), device);
}

TEST_P(EachGpu, KernelsChainOnTheDevice) {
  const auto chain = [](const Device& where) {
    const Tensor a =
        average(square(rand({300, 200}, 1, where)), rand({200, 300}, 2, where).t().flip(0));
    const Tensor picked = gather(a, randint(-300, 300, {90, 1}, 3, where),
                                 randint(0, 200, {80}, 4, {DType::u8, where}));
    const Tensor image = average(picked, full_like(picked, 300)).to(DType::u8);
    return std::pair(picked, resize(square(image), {33, 21}, {Filter::pil_lanczos}));
  };
  const auto [picked, small] = chain(device);
  EXPECT_EQ(small.device(), device);
  EXPECT_EQ(fetched(picked), elements_of(chain({}).first));
  EXPECT_EQ(fetched(small), elements_of(chain({}).second));
}

TEST_P(EachGpu, NoCopyOnTheDeviceGoesStale) {
  std::array<float, 3> memory = {1, 2, 3};
  const Tensor x = wrap(memory.data(), {3});
  EXPECT_THAT(square(x, schedule).to_vector<float>(), ElementsAre(1, 4, 9));
  memory = {4, 5, 6};
  EXPECT_THAT(square(x, schedule).to_vector<float>(), ElementsAre(16, 25, 36));
}

TEST_P(EachGpu, ABadIndexIsReportedAsOnTheCpu) {
  const Tensor a = arange(12, device).view({3, 4});
  const Tensor out = full({5000}, 5, device);
  for (const int64_t bad : {int64_t{3}, int64_t{-4}, int64_t{1} << 32, INT64_MIN}) {
    for (const int64_t position : {0, 1023, 4999}) {
      const Tensor i = zeros({5000}, {DType::i64, device});
      i[position] = bad;
      const std::string where =
          "index " + std::to_string(bad) + " at position " + std::to_string(position);
      EXPECT_THAT([&] { gather_out(out, a, i, tensor(0, device)); },
                  fails_with(ErrorCode::out_of_range,
                             where + " of i is out of range for axis 0 of size 3"));
    }
  }
  EXPECT_THAT([&] { gather(a, tensor(0, device), full({2}, UINT64_MAX, {DType::u64, device})); },
              fails_with(ErrorCode::out_of_range, "18446744073709551615 at position 0 of j"));
  EXPECT_THAT(out.to_vector<int>(), testing::Each(5));
}

TEST_P(EachGpu, ElementsPast2To31AreReached) {
  constexpr int64_t side = 46341;
  const Tensor a = empty({side, side}, {DType::u8, device});
  a[-1] = 3;
  a[-1][-1] = 7;
  const Tensor last = tensor({side - 1, -1}, device);
  EXPECT_THAT(gather(a, last, last).to_vector<int>(), ElementsAre(7, 7));
  square_(a);
  EXPECT_THAT(a[-1].slice(0, -2).to_vector<int>(), ElementsAre(9, 49));
}

TEST_P(EachGpu, ABatchOfMixedSizesGivesTheReferenceBytes) {
  Random random(3);
  std::vector<Picture> pictures = {random.noise(40, 24),  random.noise(80, 48, 3),
                                   random.noise(120, 72), random.noise(1, 1),
                                   random.noise(3, 700),  random.extremes(500, 9, 3)};
  for (int k = 0; k < 10; ++k) {
    pictures.push_back(random.noise(random.between(1, 200), random.between(1, 200), 1 + k % 2 * 2));
  }
  // With the last, a tile of Pillow's filters outgrows shared memory.
  for (const bool with_tall : {false, true}) {
    if (with_tall) {
      pictures.push_back(random.noise(50, 2400));
    }
    Tensors images;
    for (const Picture& picture : pictures) {
      images.push_back(
          wrap(picture.pixels.data(), {picture.height, picture.width, picture.channels})
              .to(device));
    }
    for (size_t index = 0; index < filter_names.size(); ++index) {
      const auto filter = static_cast<Filter>(index);
      const Tensor batch = resize_batch(images, {40, 24}, {filter}).cpu();
      for (int k = 0; k < std::ssize(pictures); ++k) {
        ASSERT_EQ(elements_of(batch[k]), reference_resize(pictures[k], 40, 24, filter).pixels)
            << filter_names[index] << " " << images[k].shape();
      }
    }
  }
}

TEST_P(EachGpu, MismatchedDevicesAreRefused) {
  const Tensor there = zeros({4, 4}, {DType::u8, device});
  const Tensor here = there.cpu();
  const auto mixed = fails_with(ErrorCode::invalid_argument, "different devices");
  EXPECT_THAT([&] { average(there, here); }, mixed);
  EXPECT_THAT([&] { square_out(here, there); }, mixed);
  EXPECT_THAT([&] { gather(there, here); }, mixed);
  EXPECT_THAT([&] { resize_batch({there, here}, {2, 2}); }, mixed);
  const Tensor planes = zeros({3, 4, 4}, {DType::u8, device});
  EXPECT_THAT([&] { resize_out(planes[0], planes.permute({1, 2, 0})); },
              fails_with(ErrorCode::invalid_argument, "overlaps"));
  EXPECT_THAT(
      [&] { square(there, {ScheduleKind::simd}); },
      fails_with(ErrorCode::invalid_argument, "simd cannot reach tensors on " + name(device)));
  EXPECT_THAT([&] { return there.at<uint8_t>({0, 0}); },
              fails_with(ErrorCode::invalid_argument, "cpu()"));
}

TEST_P(EachGpu, RunningOutOfMemoryIsAnError) {
  EXPECT_THAT([&] { empty({int64_t{1} << 45}, device); },
              fails_with(ErrorCode::too_large, name(device) + " is out of memory"));
  EXPECT_EQ(to_string(arange(2, device)),
            "tensor([0, 1], device=" + name(device) + ", dtype=int64)");
}

TEST_P(EachGpu, AForkedChildGetsAnError) {
  const Tensor there = square(ones({4}, device));
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_THAT([&] { square(there); }, fails_with(ErrorCode::unavailable, "fork"));
    _exit(square(full({}, 3)).item<int>() == 9 && !HasFailure() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(there[0].item<int>(), 1);
}

TEST_P(EachGpu, ManyThreadsShareIt) {
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int value = 2; value < 6; ++value) {
    callers.emplace_back([=, this] {
      for (int round = 0; round < 100; ++round) {
        EXPECT_THAT(square(full({500 + round}, value), schedule).to_vector<int>(),
                    testing::Each(value * value));
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(On, EachGpu, testing::Values(Device("cuda"), Device("opencl")),
                         [](const auto& each) { return std::string(name(each.param.kind)); });

}  // namespace
}  // namespace calotype::test
