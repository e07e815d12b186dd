#include <fstream>
#include <numeric>

#include "calotype/core/thread_pool.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

using testing::Each;
using testing::ElementsAre;

auto refused(const std::string& text) {
  return fails_with(ErrorCode::invalid_argument, text);
}

double moment(const Tensor& tensor, int power) {
  double sum = 0;
  for (const double value : tensor.to_vector<double>()) {
    sum += std::pow(value, power);
  }
  return sum / static_cast<double>(tensor.numel());
}

TEST(Factories, NestedListsGiveShapeAndType) {
  const Tensor matrix = tensor({{1, 2, 3}, {4, 5, 6}});
  EXPECT_EQ(matrix.shape(), Dims({2, 3}));
  EXPECT_EQ(matrix.dtype(), DType::i64);
  EXPECT_EQ(matrix.at<int64_t>({1, 0}), 4);
  EXPECT_EQ(tensor(7).shape(), Dims());
  EXPECT_EQ(tensor({7}).shape(), Dims({1}));
  EXPECT_EQ(tensor({{7}}).shape(), Dims({1, 1}));
  EXPECT_EQ(tensor({{7}, {8}}).shape(), Dims({2, 1}));
  EXPECT_EQ(tensor({{}, {}}).shape(), Dims({2, 0}));
  EXPECT_EQ(tensor({1, 2.5}).dtype(), DType::f32);
  EXPECT_EQ(tensor({true, false}).dtype(), DType::boolean);
  EXPECT_EQ(tensor({INT64_MAX}).item<int64_t>(), INT64_MAX);
  EXPECT_EQ(tensor({0.1}, DType::f64).item<double>(), 0.1);
  EXPECT_THAT([] { tensor({{1, 2}, {3}}); }, refused("item 1 has the shape (1,), but"));
  EXPECT_THAT([] { tensor({1, 256}, DType::u8); }, refused("256 does not fit in uint8"));
  EXPECT_THAT([] { tensor({UINT64_MAX}); }, refused("does not fit in int64"));
}

TEST(Factories, VectorsAreCopiedAndKeepTheirType) {
  std::vector<double> data = {0.1, 2};
  const Tensor copy = tensor(data);
  const Tensor nested = tensor(std::vector{data, data, data});
  data[0] = 5;
  EXPECT_THAT(copy.to_vector<double>(), ElementsAre(0.1, 2));
  EXPECT_EQ(tensor({data, data}).dtype(), DType::f64);
  EXPECT_EQ(nested.shape(), Dims({3, 2}));
  EXPECT_EQ(nested.at<double>({2, 0}), 0.1);
  EXPECT_EQ(tensor(data, DType::u8).at<uint8_t>({0}), 5);
  EXPECT_EQ(tensor(std::vector{true, false}).dtype(), DType::boolean);
  EXPECT_EQ(tensor(std::vector<uint8_t>()).dtype(), DType::u8);
}

TEST(Factories, FillEveryType) {
  for (const DType dtype : dtypes_from(DType::boolean, DType::f64)) {
    EXPECT_THAT(zeros({3, 5}, dtype).to_vector<int>(), Each(0));
    EXPECT_EQ(ones({300'000}, dtype).to_vector<int>(), std::vector(300'000, 1));
    EXPECT_EQ(full({}, 1, dtype).dtype(), dtype);
  }
  EXPECT_EQ(full({1}, -128, DType::i8).item<int>(), -128);
  EXPECT_EQ(full({1}, 2.5).dtype(), DType::f32);
  for (const Scalar value : std::vector<Scalar>{-129, 128, 1e30, std::nan("")}) {
    EXPECT_THAT([&] { full({1}, value, DType::i8); }, refused("does not fit in int8"));
  }
}

TEST(Factories, LikeFormsTakeTheShapeAndMayTakeAnotherType) {
  const Tensor model = zeros({2, 3}, DType::f64).t();
  for (const TensorOptions& dtype : {TensorOptions(), TensorOptions(DType::f16)}) {
    for (const Tensor& made :
         {empty_like(model, dtype), zeros_like(model, dtype), ones_like(model, dtype),
          full_like(model, 3, dtype), rand_like(model, 1, dtype), randn_like(model, 1, dtype),
          randint_like(model, 0, 9, 1, dtype)}) {
      EXPECT_EQ(made.shape(), Dims({3, 2}));
      EXPECT_EQ(made.dtype(), dtype.dtype.value_or(DType::f64));
    }
  }
  EXPECT_THAT(full_like(model, 3).to_vector<int>(), Each(3));
  EXPECT_EQ(empty_like(model).strides(), model.strides());
  EXPECT_TRUE(empty_like(model[0].expand({4, 2})).is_contiguous());
}

TEST(Factories, Arange) {
  EXPECT_THAT(arange(3).to_vector<int>(), ElementsAre(0, 1, 2));
  EXPECT_THAT(arange(5, 0, -2).to_vector<int>(), ElementsAre(5, 3, 1));
  EXPECT_THAT(arange(0, 1, 0.25).to_vector<float>(), ElementsAre(0, 0.25, 0.5, 0.75));
  EXPECT_THAT(arange(INT64_MAX - 2, INT64_MAX).to_vector<int64_t>(),
              ElementsAre(INT64_MAX - 2, INT64_MAX - 1));
  EXPECT_EQ(arange(5, 0).numel(), 0);
  EXPECT_EQ(arange(1, 3, DType::f64).at<double>({1}), 2);
  EXPECT_EQ(arange(256, DType::u8).at<uint8_t>({-1}), 255);
  EXPECT_EQ(arange(1'000'001).at<int64_t>({-1}), 1'000'000);
  EXPECT_THAT([] { arange(257, DType::u8); }, refused("256 does not fit"));
  EXPECT_THAT([] { arange(0, 5, 0); }, refused("steps of 0"));
}

TEST(Random, DependsOnlyOnTheSeedAndThePlace) {
  set_threads(1);
  const Bytes alone = elements_of(randn({100'000}, 7));
  set_threads(3);
  EXPECT_EQ(elements_of(randn({100, 2000}, 7).slice(0, 0, 50)), alone);
  EXPECT_NE(elements_of(randn({100'000}, 8)), alone);
  set_threads(0);
  // The top 16 bits of SplitMix64's first draws from the state 0.
  EXPECT_THAT(randint(0, 1 << 16, {3}, 0).to_vector<int>(), ElementsAre(0xe220, 0x6e78, 0x06c4));
  EXPECT_EQ(rand({}, 0).item<float>(), 0xe220a8 * 0x1p-24F);
}

TEST(Random, HasTheRightDistribution) {
  for (const DType dtype : dtypes_from(DType::f16, DType::f64)) {
    const Tensor uniform = rand({200'000}, 1, dtype);
    const auto [least, most] = std::ranges::minmax(uniform.to_vector<double>());
    EXPECT_TRUE(least >= 0 && least < 0.001 && most > 0.999 && most < 1);
    EXPECT_NEAR(moment(uniform, 2), 1.0 / 3, 0.003);
    const Tensor normal = randn({200'000}, 1, dtype);
    EXPECT_NEAR(moment(normal, 1), 0, 0.01);
    EXPECT_NEAR(moment(normal, 2), 1, 0.015);
    EXPECT_NEAR(moment(normal, 4), 3, 0.1);
  }
  const std::vector<int> dice = randint(-3, 3, {60'000}, 1, DType::i8).to_vector<int>();
  for (int face = -3; face < 3; ++face) {
    EXPECT_NEAR(std::ranges::count(dice, face), 10'000, 400);
  }
  EXPECT_NEAR(moment(randint(INT64_MIN, INT64_MAX, {10'000}, 1), 1), 0, 0x1p58);
}

TEST(Random, RefusesWhatTheTypeCannotHold) {
  EXPECT_THAT([] { rand({1}, 0, DType::i32); }, fails_with(ErrorCode::wrong_type, "int32"));
  EXPECT_THAT([] { randint(0, 257, {1}, 0, DType::u8); }, refused("256"));
  EXPECT_THAT([] { randint(2, 2, {1}, 0); }, refused("low < high"));
  EXPECT_THAT([] { randint(0, 4096, {1}, 0, DType::f16); }, refused("float16 cannot hold"));
  EXPECT_THAT([] { randint(0, 3, {1}, 0, DType::boolean); }, refused("bool cannot hold"));
}

TEST(Factories, LargeTensorsAskForHugePages) {
  if (is_emulated || !std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) {
    GTEST_SKIP() << "skipped: no transparent huge pages on this system, or under qemu";
  }
  const Tensor large = empty({1 << 22});
  const auto address = reinterpret_cast<uintptr_t>(large.data_ptr());
  EXPECT_EQ(address % (2 << 20), 0);
  std::ifstream maps("/proc/self/smaps");
  std::string line;
  for (bool inside = false; std::getline(maps, line) && !(inside && line.starts_with("VmFlags"));) {
    if (const size_t dash = line.find('-'); dash < line.find(' ')) {
      inside = std::stoull(line, nullptr, 16) <= address &&
               address < std::stoull(line.substr(dash + 1), nullptr, 16);
    }
  }
  EXPECT_THAT(line, testing::HasSubstr(" hg"));
}

}  // namespace
}  // namespace calotype::test
