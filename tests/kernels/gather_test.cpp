#include "calotype/ops/gather.h"

#include <cstring>

#include "calotype/core/thread_pool.h"
#include "tests/support/devices.h"

namespace calotype::test {
namespace {

using testing::ElementsAre;

/// Valid indices into an axis of `size`, in a random integer type and layout.
Tensor random_indices(const Dims& shape, int size, Random& random) {
  DType dtype = DType::i64;
  if (random.between(0, 1) == 0) {
    dtype = dtypes_from(DType::u8, DType::i64)[random.between(0, 7)];
  }
  const int most = std::min(size, size_of(dtype) == 1 ? 128 : size);
  const Tensor indices = scattered(shape, dtype, random);
  for (const Dims& position : positions_of(shape)) {
    const int64_t index = random.between(is_unsigned(dtype) ? 0 : -most, most - 1);
    std::memcpy(address_of(indices, position), &index, size_of(dtype));
  }
  return indices;
}

int64_t broadcast_index(const Tensor& indices, const Dims& position) {
  Dims own(position.end() - indices.dim(), position.end());
  for (int k = 0; k < own.size(); ++k) {
    own[k] = indices.shape()[k] == 1 ? 0 : own[k];
  }
  uint64_t bits = 0;
  std::memcpy(&bits, address_of(indices, own), indices.element_size());
  const int spare = is_unsigned(indices.dtype()) ? 0 : 64 - 8 * indices.element_size();
  return static_cast<int64_t>(bits << spare) >> spare;
}

Bytes reference(const Tensor& source, const std::vector<Tensor>& indices, const Dims& result) {
  const int picked = result.size() - source.dim() + static_cast<int>(indices.size());
  Bytes bytes;
  for (const Dims& position : positions_of(result)) {
    Dims from;
    for (const Tensor& each : indices) {
      const int64_t index = broadcast_index(each, {position.begin(), position.begin() + picked});
      from.push_back(index < 0 ? index + source.shape()[from.size()] : index);
    }
    std::copy(position.begin() + picked, position.end(), std::back_inserter(from));
    std::copy_n(address_of(source, from), source.element_size(), std::back_inserter(bytes));
  }
  return bytes;
}

void expect_right(const Tensor& source, const std::vector<Tensor>& indices, const Tensor& out) {
  const Bytes expected = reference(source, indices, out.shape());
  for (const Schedule& schedule : schedules_of("gather")) {
    out.fill_(0);
    on_device(device_for(schedule.kind), {indices.front(), indices.back(), source, out},
              [&](const Tensors& t) {
                indices.size() == 1 ? gather_out(t[3], t[2], t[0], schedule)
                                    : gather_out(t[3], t[2], t[0], t[1], schedule);
              });
    ASSERT_EQ(elements_of(out), expected)
        << name(schedule) << " " << name(source.dtype()) << source.shape() << source.strides()
        << " to " << out.shape() << out.strides();
  }
}

/// `picked` is the shape of the first index; the second may broadcast to it.
void expect_right(Random& random, const Dims& picked, const Dims& trailing, DType dtype) {
  std::vector<Tensor> indices;
  Dims source_shape = trailing;
  Dims index_shape = picked;
  for (int count = random.between(1, 2); count > 0; --count) {
    const int size = random.between(1, 40);
    source_shape.insert(0, size);
    indices.insert(indices.begin(), random_indices(index_shape, size, random));
    for (int64_t& extent : index_shape) {
      extent = random.between(0, 3) == 0 ? 1 : extent;
    }
    if (!index_shape.empty() && random.between(0, 3) == 0) {
      index_shape.erase(0);
    }
  }
  Dims result = picked;
  std::ranges::copy(trailing, std::back_inserter(result));
  expect_right(scattered(source_shape, dtype, random), indices, scattered(result, dtype, random));
}

TEST(Gather, AnyShapeTypeAndLayout) {
  Random random(1);
  for (const DType dtype : dtypes_from(DType::boolean, DType::f64)) {
    for (int round = 0; round < 60 && !HasFailure(); ++round) {
      expect_right(random, random_shape(random, 3, 70), random_shape(random, 2, 20), dtype);
    }
  }
}

TEST(Gather, EveryShortLengthStaysInsideItsBuffers) {
  Random random(2);
  for (const DType dtype : dtypes_from(DType::u8, DType::u64)) {
    for (int length = 0; length < 140 && !HasFailure(); ++length) {
      const Flush flush = length % 2 == 0 ? Flush::start : Flush::end;
      const Tensor i =
          guarded({length}, DType::i64, random, Flush::end).copy_(randint(-3, 3, {length}, length));
      expect_right(guarded({3, 3}, dtype, random, flush), {i, i.flip(0)},
                   guarded({length}, dtype, random, flush));
      expect_right(guarded({3, length}, dtype, random, flush), {tensor({2, 0, -1})},
                   guarded({3, length}, dtype, random, flush));
    }
  }
}

TEST(Gather, WorkThatIsSpreadOverThreads) {
  set_threads(3);
  Random random(3);
  for (int round = 0; round < 4; ++round) {
    expect_right(random, {40'003}, {}, DType::f32);
    expect_right(random, {150, 203}, {}, DType::u8);
    expect_right(random, {9001}, {5}, DType::f64);
    expect_right(random, {3}, {17'001}, DType::f64);
  }
  set_threads(0);
}

TEST(Gather, NegativeIndicesCountFromTheEnd) {
  Random random(4);
  const Tensor a = guarded({3, 4}, DType::i32, random, Flush::end).copy_(arange(12).view({3, 4}));
  for (const Schedule& schedule : schedules_of("gather")) {
    EXPECT_THAT(gather(a, tensor({-1, 0, -3}), tensor({-1, -4, 2}), schedule).to_vector<int>(),
                ElementsAre(11, 0, 2));
  }
}

TEST(Gather, AnIndexOutOfRangeIsNamedAndNothingIsWritten) {
  Random random(5);
  const Tensor a = guarded({3, 4}, DType::f32, random, Flush::end);
  const Tensor out = full({70'000}, 5.0);
  const Tensor fine = zeros({}, DType::i64);
  for (const Schedule& schedule : schedules_of("gather")) {
    for (const int64_t bad : {int64_t{3}, int64_t{-4}, int64_t{1} << 32, INT64_MIN, INT64_MAX}) {
      for (const int64_t position : {0, 17, 69'998}) {
        const Tensor i = zeros({70'000}, DType::i64);
        i.at<int64_t>({position}) = i.at<int64_t>({-1}) = bad;
        const std::string message = "index " + std::to_string(bad) + " at position " +
                                    std::to_string(position) +
                                    " of i is out of range for axis 0 of size 3";
        EXPECT_THAT([&] { gather_out(out, a, i, fine, schedule); },
                    fails_with(ErrorCode::out_of_range, message));
      }
    }
  }
  EXPECT_THAT(out.to_vector<float>(), testing::Each(5));
}

TEST(Gather, EveryPositionOfEveryTypeIsChecked) {
  const Tensor a = zeros({9, 4});
  for (const Schedule& schedule : schedules_of("gather")) {
    for (const DType dtype : dtypes_from(DType::u8, DType::i64)) {
      for (const Dims& position : positions_of({3, 13})) {
        const Tensor j = position[1] % 2 == 0 ? zeros({3, 13}, dtype) : zeros({13, 3}, dtype).t();
        j[position[0]][position[1]].fill_(4);
        ASSERT_THAT(
            [&] { gather(a, tensor(8), j, schedule); },
            fails_with(ErrorCode::out_of_range, "index 4 at position " + to_string(position) +
                                                    " of j is out of range for axis 1 of size 4"));
      }
    }
  }
}

TEST(Gather, AHugeUnsignedIndexIsNotANegativeOne) {
  EXPECT_THAT([] { gather(zeros({3}), full({2}, UINT64_MAX, DType::u64)); },
              fails_with(ErrorCode::out_of_range, "index 18446744073709551615 "));
  EXPECT_THAT([] { gather(zeros({3}), full({2}, 255, DType::u8)); },
              fails_with(ErrorCode::out_of_range, "index 255 "));
}

TEST(Gather, EmptyAxes) {
  EXPECT_EQ(gather(zeros({0, 4}), zeros({0}, DType::i64)).shape(), Dims({0, 4}));
  EXPECT_EQ(gather(zeros({2, 4}), zeros({0}, DType::i64), tensor({99})).shape(), Dims({0}));
  EXPECT_THAT([] { gather(zeros({0, 4}), tensor({0})); },
              fails_with(ErrorCode::out_of_range, "of size 0"));
  EXPECT_THAT([] { gather(zeros({2, 0}), tensor({2})); },
              fails_with(ErrorCode::out_of_range, "of size 2"));
}

TEST(Gather, SourcesPast2To31Elements) {
  constexpr int64_t side = 46341;
  const Tensor square = sparse({side, side}, DType::u8);
  square.at<uint8_t>({-1, -1}) = 7;
  const Tensor line = sparse({int64_t{5} << 30}, DType::u16);
  line.at<uint16_t>({(int64_t{1} << 32) + 1}) = 9;
  for (const Schedule& schedule : cpu_schedules_of("gather")) {
    const Tensor last = tensor({side - 1, -1});
    EXPECT_THAT(gather(square, last, last, schedule).to_vector<int>(), ElementsAre(7, 7));
    EXPECT_EQ(gather(square, last, schedule).at<uint8_t>({1, -1}), 7);
    EXPECT_EQ(gather(square.flip(0).t(), tensor(-1), tensor(0), schedule).item<int>(), 7);
    EXPECT_THAT(gather(line, tensor({1, (int64_t{1} << 32) + 1}), schedule).to_vector<int>(),
                ElementsAre(0, 9));
    EXPECT_EQ(gather(line.view({5, -1}).t(), tensor(1), schedule).at<uint16_t>({4}), 9);
  }
}

TEST(Gather, RefusesWhatCannotIndex) {
  const Tensor a = arange(12).view({3, 4});
  EXPECT_THAT([&] { gather(a, tensor({1.0})); }, fails_with(ErrorCode::wrong_type, "float32"));
  EXPECT_THAT([&] { gather(a, tensor({true})); }, fails_with(ErrorCode::wrong_type, "bool"));
  EXPECT_THAT([&] { gather(a, arange(2), arange(3)); },
              fails_with(ErrorCode::invalid_argument, "(2,) of i and (3,) of j"));
  EXPECT_THAT([&] { gather(a[0], arange(2), arange(2)); },
              fails_with(ErrorCode::out_of_range, "too few dimensions"));
  EXPECT_THAT([&] { gather_out(a, a, arange(3)); },
              fails_with(ErrorCode::invalid_argument, "overlaps the source"));
  const Tensor i = arange(4);
  EXPECT_THAT([&] { gather_out(i, a[0], i); },
              fails_with(ErrorCode::invalid_argument, "overlaps i"));
}

}  // namespace
}  // namespace calotype::test
