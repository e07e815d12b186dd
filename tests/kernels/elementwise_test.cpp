#include "calotype/ops/elementwise.h"

#include <cstring>

#include "calotype/core/thread_pool.h"
#include "tests/support/devices.h"

namespace calotype::test {
namespace {

using testing::Each;
using testing::ElementsAre;

std::vector<DType> arithmetic_dtypes() {
  std::vector<DType> dtypes = dtypes_from(DType::u8, DType::f64);
  std::erase(dtypes, DType::f16);
  return dtypes;
}

template <typename Formula>
Bytes reference(const Tensor& a, const Tensor& b, Formula formula) {
  Bytes result = elements_of(a);
  const Bytes other = elements_of(b);
  detail::with_type(a.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
      for (size_t at = 0; at < result.size(); at += sizeof(T)) {
        std::array<T, 2> pair{};
        std::memcpy(&pair.front(), &result[at], sizeof(T));
        std::memcpy(&pair.back(), &other[at], sizeof(T));
        auto value = static_cast<T>(formula(pair[0], pair[1]));
        if (std::isnan(value)) {
          value = std::numeric_limits<T>::quiet_NaN();
        }
        std::memcpy(&result[at], &value, sizeof(T));
      }
    }
  });
  return result;
}

/// A NaN stays a NaN, but its bits are not promised.
Bytes values_of(const Tensor& tensor) {
  return reference(tensor, tensor, [](auto value, auto /*same*/) { return value; });
}

Bytes reference_square(const Tensor& x) {
  return reference(x, x, []<typename T>(T value, T) {
    using Wide = std::conditional_t<std::is_integral_v<T>, __uint128_t, T>;
    return static_cast<Wide>(value) * static_cast<Wide>(value);
  });
}

Bytes reference_average(const Tensor& a, const Tensor& b) {
  return reference(a, b, []<typename T>(T x, T y) {
    if constexpr (std::is_integral_v<T>) {
      const __int128_t sum = __int128_t{x} + y;
      return (sum - (sum % 2 != 0 ? 1 : 0)) / 2;
    } else {
      return (x + y) / 2;
    }
  });
}

/// Out of place, then into each input.
void expect_right(const Tensor& a, const Tensor& b, const Tensor& out, const Schedule& schedule) {
  SCOPED_TRACE(name(schedule) + " " + std::string(name(a.dtype())) + " " + to_string(a.shape()) +
               to_string(a.strides()) + to_string(b.strides()) + to_string(out.strides()));
  const auto run = [&](const std::function<void(const Tensors&)>& work) {
    on_device(device_for(schedule.kind), {a, b, out}, work);
  };
  const Bytes squares = reference_square(a);
  run([&](const Tensors& t) { square_out(t[2], t[0], schedule); });
  ASSERT_EQ(values_of(out), squares);
  const Bytes means = reference_average(a, b);
  run([&](const Tensors& t) { average_out(t[2], t[0], t[1], schedule); });
  ASSERT_EQ(values_of(out), means);
  run([&](const Tensors& t) { average_out(t[1], t[0], t[1], schedule); });
  ASSERT_EQ(values_of(b), means);
  run([&](const Tensors& t) { square_(t[0], schedule); });
  ASSERT_EQ(values_of(a), squares);
  const Bytes later_means = reference_average(a, b);
  // On a GPU, this one goes there and back.
  average_out(a, a, b, schedule);
  ASSERT_EQ(values_of(a), later_means);
}

TEST(Elementwise, EveryShortLengthStaysInsideItsBuffers) {
  Random random(1);
  for (const Schedule& schedule : schedules_of("square")) {
    for (const DType dtype : arithmetic_dtypes()) {
      for (int length = 0; length <= 260 / size_of(dtype) && !HasFailure(); ++length) {
        for (const Flush flush : {Flush::start, Flush::end}) {
          const auto make = [&] { return guarded({length}, dtype, random, flush); };
          expect_right(make(), make(), make(), schedule);
        }
      }
    }
  }
}

TEST(Elementwise, AnyShapeAndLayout) {
  Random random(2);
  for (const Schedule& schedule : schedules_of("square")) {
    for (const DType dtype : arithmetic_dtypes()) {
      for (int round = 0; round < 25 && !HasFailure(); ++round) {
        const Dims shape = random_shape(random, 4, 200);
        const auto make = [&] { return scattered(shape, dtype, random); };
        expect_right(make(), make(), make(), schedule);
      }
    }
  }
}

TEST(Elementwise, WorkThatIsSpreadOverThreadsOrBlocks) {
  set_threads(3);
  Random random(3);
  for (const Schedule& schedule : schedules_of("square")) {
    for (const Dims& shape : {Dims{100'003}, Dims{3, 40'001}, Dims{801, 397}, Dims{900, 9, 11}}) {
      const auto make = [&] { return scattered(shape, DType::f64, random); };
      if (schedule.kind >= ScheduleKind::parallel) {
        const auto dense = [&] { return guarded(shape, DType::i32, random, Flush::end); };
        expect_right(dense(), dense(), dense(), schedule);
        expect_right(make(), make(), make(), schedule);
      }
    }
  }
  set_threads(0);
}

TEST(Elementwise, StridesPast32Bits) {
  const Tensor far = sparse({3, int64_t{1} << 31}, DType::u8).slice(1, 0, 2);
  for (const Schedule& schedule : schedules_of("square")) {
    far.copy_(tensor({{1, 2}, {3, 4}, {5, 6}}));
    square_(far, schedule);
    square_(far.select(1, 0), schedule);
    EXPECT_THAT(elements_of(far), ElementsAre(1, 4, 81, 16, 625 % 256, 36));
  }
}

TEST(Elementwise, MoreThan2To31Elements) {
  constexpr int64_t length = (int64_t{1} << 31) + 77;
  const Tensor input = sparse({length}, DType::u8);
  const std::vector<int64_t> marks = {0, (1 << 30) - 1, 1 << 30, INT32_MAX, length - 1};
  for (const int64_t mark : marks) {
    input.at<uint8_t>({mark}) = 3;
  }
  const Tensor out = square(input);
  for (const int64_t mark : marks) {
    EXPECT_EQ(out.at<uint8_t>({mark}), 9) << mark;
  }
  EXPECT_EQ(out.at<uint8_t>({length - 2}), 0);
}

TEST(Square, InPlaceSquaresTheTailOnce) {
  Random random(4);
  for (const Schedule& schedule : schedules_of("square")) {
    for (const int length : {9, 17, 33, 65, 1025}) {
      const Tensor x = guarded({length}, DType::f32, random, Flush::end).fill_(3);
      square_(x, schedule);
      EXPECT_THAT(x.to_vector<float>(), Each(9)) << name(schedule) << " " << length;
    }
  }
}

TEST(Square, KeepsDenormalsAndInfinities) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (const Schedule& schedule : schedules_of("square")) {
    EXPECT_THAT(square(tensor({0x1p-70, -0x1p70, -infinity}), schedule).to_vector<float>(),
                ElementsAre(0x1p-140F, infinity, infinity));
  }
}

TEST(Average, NeverOverflows) {
  Random random(5);
  const auto make = [&](DType dtype, const NestedList& values) {
    return guarded(values.shape(), dtype, random, Flush::end).copy_(tensor(values));
  };
  for (const Schedule& schedule : schedules_of("average")) {
    EXPECT_THAT(average(make(DType::u8, {255, 200, 128, 0, 255}),
                        make(DType::u8, {255, 100, 128, 255, 254}), schedule)
                    .to_vector<int>(),
                ElementsAre(255, 150, 128, 127, 254));
    EXPECT_THAT(average(make(DType::i16, {32767, -32768, -1, 255, -1}),
                        make(DType::i16, {32767, -32768, 1, 257, 0}), schedule)
                    .to_vector<int>(),
                ElementsAre(32767, -32768, 0, 256, -1));
  }
}

TEST(Elementwise, OnlyLargeWorkWakesThreads) {
  set_threads(2);
  const Tensor x = zeros({1 << 20});
  EXPECT_EQ(square_out(x.slice(0, 0, 4096), x.slice(0, 0, 4096)).kind, ScheduleKind::simd);
  EXPECT_EQ(square_out(x, x).kind, ScheduleKind::parallel);
  set_threads(0);
}

TEST(Elementwise, ErrorsNameBothSides) {
  const Tensor a = zeros({2, 3});
  EXPECT_THAT([&] { average(a, a.t()); },
              fails_with(ErrorCode::invalid_argument, "a has the shape (2, 3), but b has (3, 2)"));
  EXPECT_THAT([&] { average(a, a.to(DType::u8)); },
              fails_with(ErrorCode::wrong_type, "a is float32, but b is uint8"));
  EXPECT_THAT([&] { square_out(zeros({6}), a); },
              fails_with(ErrorCode::invalid_argument, "(6,), but the result has (2, 3)"));
  EXPECT_THAT([&] { square(a.to(DType::f16)); }, fails_with(ErrorCode::wrong_type, "float16"));
  EXPECT_THAT([&] { square(zeros({0}), parse_schedule("scalar.avx2")); },
              fails_with(ErrorCode::unavailable, "scalar.avx2"));
}

TEST(Elementwise, RefusesAnOutputThatItWouldSpoil) {
  const Tensor x = arange(16).view({4, 4});
  const float constant = 2;
  EXPECT_THAT([&] { square_out(x.t(), x); }, fails_with(ErrorCode::invalid_argument, "overlaps"));
  EXPECT_THAT([&] { average_out(x.slice(0, 1), x.slice(0, 1), x.slice(0, 0, 3)); },
              fails_with(ErrorCode::invalid_argument, "overlaps b"));
  EXPECT_THAT([&] { square_(x[0].expand({2, 4})); },
              fails_with(ErrorCode::invalid_argument, "overlap itself"));
  EXPECT_THAT([&] { square_(wrap(&constant, {1})); },
              fails_with(ErrorCode::invalid_argument, "read-only"));
  square_out(x.select(1, 1), x.select(1, 0));
  EXPECT_THAT(x.select(1, 1).to_vector<int>(), ElementsAre(0, 16, 64, 144));
}

}  // namespace
}  // namespace calotype::test
