#include <set>

#include "runtime/compute/tensor/overlap.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<int> values(const Tensor& tensor) {
  return tensor.to_vector<int>();
}

TEST(Tensor, WrappedMemoryShowsWritesOnBothSides) {
  std::array<int16_t, 6> memory = {1, 2, 3, 4, 5, 6};
  const Tensor wrapped = wrap(memory.data(), {2, 3});
  EXPECT_EQ(wrapped.dtype(), DType::i16);
  EXPECT_EQ(name(wrapped.device()), "cpu");
  EXPECT_EQ(wrapped.strides(), Dims({3, 1}));
  memory[4] = 50;
  wrapped.t()[2].fill_(-1);
  EXPECT_EQ(wrapped.at<int16_t>({1, 1}), 50);
  EXPECT_THAT(memory, ElementsAre(1, 2, -1, 4, 50, -1));
  EXPECT_THAT(values(wrap(&memory[4], {3}, {-2})), ElementsAre(50, -1, 1));
}

TEST(Tensor, AViewKeepsItsOwnerAlive) {
  auto owner = std::make_shared<std::array<float, 2>>();
  const std::weak_ptr watcher = owner;
  Tensor view = Tensor({.data = owner->data(), .shape = {2}, .owner = owner})[1];
  owner.reset();
  EXPECT_FALSE(watcher.expired());
  view = Tensor();
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, RefusesMemoryThatItCannotView) {
  std::array<float, 4> memory{};
  const auto refused = [](const std::string& text) {
    return fails_with(ErrorCode::invalid_argument, text);
  };
  EXPECT_THAT([] { wrap<float>(nullptr, {1}); }, refused("null"));
  EXPECT_THAT([&] { wrap(memory.data(), {-1}); }, refused("negative"));
  EXPECT_THAT([&] { wrap(memory.data(), {2, 2}, Dims{1}); }, refused("strides"));
  EXPECT_THAT([&] { Tensor({.data = reinterpret_cast<char*>(&memory) + 1}); }, refused("aligned"));
  EXPECT_THAT([&] { wrap(memory.data(), {2}, Dims{INT64_MIN}); },
              fails_with(ErrorCode::too_large, "strides"));
  EXPECT_THAT([] { empty({INT32_MAX, INT32_MAX, 0, 4}); },
              fails_with(ErrorCode::too_large, "shape"));
}

TEST(Tensor, AccessIsChecked) {
  const Tensor x = arange(6).view({2, 3});
  EXPECT_EQ(x.at<int64_t>({-1, 0}), 3);
  EXPECT_THAT([&] { return x.at<int64_t>({0, 3}); },
              fails_with(ErrorCode::out_of_range, "index 3 is out of range for axis 1 of size 3"));
  EXPECT_THAT([&] { return x.at<int64_t>({0}); }, fails_with(ErrorCode::out_of_range, "(0,)"));
  EXPECT_THAT([&] { return x.size(2); }, fails_with(ErrorCode::out_of_range, "no dimension 2"));
  EXPECT_THAT([&] { return x.shape()[-3]; },
              fails_with(ErrorCode::out_of_range, "no dimension -3"));
  EXPECT_EQ(x.shape()[-1], 3);
  EXPECT_THAT([&] { return x.data<float>(); }, fails_with(ErrorCode::wrong_type, "int64"));
  EXPECT_THAT([&] { return x.item<int>(); }, fails_with(ErrorCode::invalid_argument, "(2, 3)"));
  const Tensor constant = wrap(x.data<const int64_t>(), {6});
  EXPECT_EQ(constant.at<const int64_t>({5}), 5);
  EXPECT_THAT([&] { return constant[0].data<int64_t>(); },
              fails_with(ErrorCode::invalid_argument, "read-only"));
}

TEST(Tensor, AssigningToAPartWritesIt) {
  Tensor x = zeros({2, 2});
  const Tensor before = x;
  x[0] = tensor({1, 2});
  x.t()[1][1] = 5;
  x = Tensor();
  EXPECT_THAT(values(before), ElementsAre(1, 2, 0, 5));
  EXPECT_THAT(before.to_vector<bool>(), ElementsAre(true, true, false, true));
}

TEST(Tensor, NothingPointsIntoATemporary) {
  static_assert(!std::is_reference_v<decltype(Tensor().t().shape())>);
  const Tensor& filled = empty({2}).fill_(1);
  EXPECT_THAT(values(filled), ElementsAre(1, 1));
}

TEST(Views, SlicesAreAsInPython) {
  const Tensor x = arange(6);
  EXPECT_THAT(values(x.slice(0, 1, 5, 3)), ElementsAre(1, 4));
  EXPECT_THAT(values(x.slice(0, -2)), ElementsAre(4, 5));
  EXPECT_THAT(values(x.slice(0, -99, 99, 5)), ElementsAre(0, 5));
  EXPECT_THAT(values(x.slice(0, 4, 0, -2)), ElementsAre(4, 2));
  EXPECT_THAT(values(x.slice(0, std::nullopt, std::nullopt, -5)), ElementsAre(5, 0));
  EXPECT_THAT(values(x.slice(0, INT64_MAX, INT64_MIN, INT64_MIN)), ElementsAre(5));
  EXPECT_THAT(values(x.slice(0, 4, 2)), IsEmpty());
  EXPECT_THAT(values(x.slice(0, -7, std::nullopt, -1)), IsEmpty());
  EXPECT_THAT(values(Tensor().flip(0)), IsEmpty());
  EXPECT_THAT([&] { return x.slice(0, 0, 1, 0); }, fails_with(ErrorCode::invalid_argument, "step"));
}

TEST(Views, RearrangeDimensions) {
  const Tensor x = arange(6).view({1, 2, 3});
  EXPECT_THAT(values(x.transpose(1, -1)), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_EQ(x.permute({2, 0, -2}).shape(), Dims({3, 1, 2}));
  EXPECT_EQ(x.unsqueeze(-1).unsqueeze(2).shape(), Dims({1, 2, 1, 3, 1}));
  EXPECT_EQ(x.unsqueeze(-4).squeeze().shape(), Dims({2, 3}));
  EXPECT_EQ(x.squeeze(1).shape(), x.shape());
  EXPECT_THAT(values(x.slice(2, 0, 1).expand({1, 1, -1, 2})), ElementsAre(0, 0, 3, 3));
  for (const Dims& order : {Dims{0, 1}, Dims{0, 1, 1}, Dims{0, 1, 2, 2}}) {
    EXPECT_THAT([&] { return x.permute(order); }, fails_with(ErrorCode::invalid_argument, "once"));
  }
  EXPECT_THAT([&] { return x.expand({2, 2, 2}); },
              fails_with(ErrorCode::invalid_argument, "(1, 2, 3) to (2, 2, 2)"));
}

TEST(Views, ReshapeCopiesOnlyWhenItMust) {
  const Tensor x = arange(24).view({4, 6});
  EXPECT_EQ(x.reshape({2, -1, 3}).data_ptr(), x.data_ptr());
  EXPECT_EQ(x.slice(1, 0, 4).view({2, 2, 2, 2}).strides(), Dims({12, 6, 2, 1}));
  EXPECT_EQ(x.slice(1, 0, 6, 2).view({12}).strides(), Dims({2}));
  EXPECT_NE(x.t().reshape({24}).data_ptr(), x.data_ptr());
  EXPECT_EQ(x.contiguous().data_ptr(), x.data_ptr());
  EXPECT_THAT([&] { return x.t().view({24}); },
              fails_with(ErrorCode::invalid_argument, "reshape()"));
  for (const Dims& shape : {Dims{5, -1}, Dims{-1, -1}, Dims{0, -1}, Dims{25}}) {
    EXPECT_THAT([&] { return x.reshape(shape); },
                fails_with(ErrorCode::invalid_argument, to_string(shape)));
  }
}

TEST(Views, ReshapeAndCopiesKeepTheElementsInOrder) {
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    const Tensor x = scattered(random_shape(random, 4, 12), DType::u16, random);
    Dims shape;
    int64_t rest = x.numel();
    for (int tries = 0; tries < 5; ++tries) {
      if (const int size = random.between(1, 6); rest % size == 0) {
        shape.insert(random.between(0, shape.size()), size);
        rest /= size;
      }
    }
    shape.insert(random.between(0, shape.size()), rest);
    const Bytes expected = elements_of(x);
    ASSERT_EQ(elements_of(x.reshape(shape)), expected) << x.shape() << x.strides() << shape;
    ASSERT_TRUE(x.contiguous().is_contiguous());
    ASSERT_EQ(elements_of(x.contiguous()), expected);
    ASSERT_EQ(elements_of(
                  scattered(x.shape(), DType::i16, random).copy_(x.to(DType::f32).to(DType::i64))),
              expected);
  }
}

TEST(Overlap, AgreesWithComparingEveryByte) {
  Random random(2);
  const Tensor memory = empty({1000}, DType::u64);
  const auto random_view = [&](std::set<const uint8_t*>& bytes) {
    const DType dtype = dtypes_from(DType::u8, DType::u64)[random.between(0, 3)];
    const Dims shape = random_shape(random, 3, 6);
    Dims strides = shape;
    std::ranges::generate(strides, [&] { return random.between(-20, 20); });
    const ptrdiff_t offset = 4000 + size_of(dtype) * random.between(-20, 20);
    const Tensor view({static_cast<uint8_t*>(memory.data_ptr()) + offset, dtype, shape, strides});
    for (const Dims& position : positions_of(shape)) {
      for (int k = 0; k < size_of(dtype); ++k) {
        bytes.insert(address_of(view, position) + k);
      }
    }
    return view;
  };
  for (int round = 0; round < 5000; ++round) {
    std::set<const uint8_t*> first;
    std::set<const uint8_t*> second;
    const Tensor a = random_view(first);
    const Tensor b = random_view(second);
    ASSERT_EQ(detail::overlaps(a, b),
              std::ranges::any_of(first, [&](auto byte) { return second.contains(byte); }));
  }
}

TEST(Overlap, LargeInterleavedViewsAreApart) {
  const Tensor image = sparse({9001, 9001, 3}, DType::f32);
  EXPECT_FALSE(detail::overlaps(image.select(2, 0), image.select(2, 1).t()));
  EXPECT_FALSE(detail::overlaps(image.slice(1, 0, 4000), image.slice(1, 4000, 8000).flip(0)));
  EXPECT_FALSE(detail::overlaps(image.slice(0, 0, {}, 2), image.slice(0, 1, {}, 2)));
}

TEST(Copy, MayOverlap) {
  const Tensor x = arange(5);
  x.slice(0, 1).copy_(x.slice(0, 0, 4));
  EXPECT_THAT(values(x), ElementsAre(0, 0, 1, 2, 3));
  EXPECT_THAT(values(x.copy_(x.flip(0))), ElementsAre(3, 2, 1, 0, 0));
}

TEST(Copy, LargeTransposesAreWhole) {
  const Tensor x = randint(0, 1000, {3, 701, 603}, 1, DType::i32).permute({2, 0, 1});
  EXPECT_EQ(elements_of(x.contiguous()), elements_of(x));
}

TEST(Cast, IsDefinedForEveryValue) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const Tensor reals = tensor({-1.9, 1.9, 300.0, -1e30, 1e30, nan});
  EXPECT_THAT(values(reals.to(DType::u8)), ElementsAre(0, 1, 255, 0, 255, 0));
  EXPECT_THAT(reals.to_vector<int64_t>(), ElementsAre(-1, 1, 300, INT64_MIN, INT64_MAX, 0));
  EXPECT_THAT(values(tensor({-1, 256, 300}).to(DType::u8)), ElementsAre(255, 0, 44));
  EXPECT_THAT(values(tensor({0.0, 0.25, 256.0}).to(DType::boolean)), ElementsAre(0, 1, 1));
}

TEST(Cast, HalvesRoundToNearestEven) {
  EXPECT_EQ(Half(1).bits, 0x3c00);
  EXPECT_EQ(Half(-0x1p-24).bits, 0x8001);
  EXPECT_EQ(Half(65519).bits, 0x7bff);
  EXPECT_EQ(Half(65520).bits, 0x7c00);
  EXPECT_TRUE(std::isnan(static_cast<double>(Half(std::nan("")))));
  const auto value = [](int bits) {
    return static_cast<double>(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
  };
  for (int bits = 0; bits < 0x7bff; ++bits) {
    const double middle = (value(bits) + value(bits + 1)) / 2;
    ASSERT_EQ(Half(value(bits)).bits, bits);
    ASSERT_EQ(Half(middle).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(middle, 1e9)).bits, bits + 1);
  }
}

}  // namespace
}  // namespace calotype::test
