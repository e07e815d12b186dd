// The resize of every element type and number of channels.

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "calotype/calotype.h"
#include "runtime/compare/kernels/reference.h"
#include "runtime/kernels/resize/prepared.h"
#include "runtime/portable/lanes/stage.h"
#include "tests/support/devices.h"
#include "tests/support/guarded_memory.h"

namespace calotype::test {
namespace {

using testing::ElementsAre;

constexpr std::array sample_types = {DType::u8, DType::u16, DType::f32};

/// Against a guard page, over the type's whole range or from 0 to 1.
Tensor noise(const Dims& shape, DType dtype, Random& random) {
  const int seed = random.between(0, 1 << 30);
  return guarded(shape, dtype, random, random.between(0, 3) == 0 ? Flush::start : Flush::end)
      .copy_(is_float(dtype) ? rand(shape, seed) : randint(0, 1 << 16, shape, seed));
}

Tensor resized_on(const Schedule& schedule, const Tensor& image, const Tensor& out,
                  ResizeOptions options) {
  options.schedule = schedule;
  on_device(device_for(schedule.kind), {image, out},
            [&](const Tensors& there) { resize_channels_out(there[1], there[0], options); });
  return out;
}

double largest_difference(const Tensor& a, const Tensor& b) {
  const std::vector<double> first = a.to_vector<double>();
  const std::vector<double> second = b.to_vector<double>();
  double largest = 0;
  for (size_t k = 0; k < first.size(); ++k) {
    const double difference = std::abs(first[k] - second[k]);
    largest = std::isnan(difference) ? INFINITY : std::max(largest, difference);
  }
  return largest;
}

void expect_right_on_every_schedule(const Tensor& image, Size size, Filter filter, Random& random) {
  const Dims shape = {size.height, size.width, image.size(2)};
  const Tensor expected = empty(shape, image.dtype());
  measure::reference_resize_channels(image, expected, filter);
  const Tensor first =
      resize_channels(image, size, {.filter = filter, .schedule = {ScheduleKind::scalar}});
  const GuardedScratch scratch(Flush::end);
  for (const Schedule& schedule : schedules_of("resize")) {
    SCOPED_TRACE(fmt::format("{} {} to {} by {} on {}", name(image.dtype()),
                             to_string(image.shape()), to_string(shape), name(filter),
                             name(schedule)));
    const Tensor out =
        resized_on(schedule, image, guarded(shape, image.dtype(), random, Flush::end), {filter});
    ASSERT_LE(largest_difference(out, expected), measure::resize_tolerance(image.dtype(), filter));
    ASSERT_TRUE(is_float(image.dtype()) || elements_of(out) == elements_of(first));
  }
}

// The widths go from a strong growth to a strong shrink, through every layout of the lanes.
TEST(ResizeTypes, EveryTypeChannelCountAndScheduleMatchesTheReference) {
  namespace lanes = detail::lanes;
  set_threads(3);
  Random random(1);
  std::set<std::array<int, 3>> layouts;
  std::set<lanes::Sums> sums;
  for (const DType dtype : sample_types) {
    for (int channels = 1; channels <= 5; ++channels) {
      for (size_t index = 0; index < filter_names.size(); ++index) {
        for (const int tenths : {4, 13, 30, 70, 190}) {
          const auto filter = static_cast<Filter>(index);
          const Size size{random.between(1, 70), random.between(1, 5)};
          // Some shrink by whole factors.
          const int spare = tenths == 30 ? 0 : random.between(1, 9);
          const Dims shape = {spare == 0 ? 2 * size.height : random.between(1, 14),
                              size.width * tenths / 10 + spare, channels};
          ASSERT_NO_FATAL_FAILURE(
              expect_right_on_every_schedule(noise(shape, dtype, random), size, filter, random));

          const detail::ResizeSpec spec =
              detail::spec_for({static_cast<int>(shape[1]), static_cast<int>(shape[0]),
                                static_cast<int>(size.width), static_cast<int>(size.height)},
                               filter, dtype, std::min(channels, 4));
          const lanes::Tables tables =
              lanes::make_tables(detail::make_resize_tables(spec), spec.dtype, spec.channels);
          sums.insert(tables.sums);
          layouts.insert(
              {tables.sums == lanes::Sums::nearest ? -std::min(tables.windows, 2) : tables.windows,
               tables.round, tables.outputs});
        }
      }
    }
  }
  EXPECT_EQ(sums.size(), 8);
  using Layout = std::array<int, 3>;
  EXPECT_THAT(layouts, ElementsAre(Layout{-2, 1, 4}, Layout{-1, 1, 4}, Layout{0, 1, 4},
                                   Layout{1, 1, 3}, Layout{1, 1, 4}, Layout{1, 2, 3},
                                   Layout{1, 2, 4}, Layout{2, 2, 4}, Layout{4, 4, 4}));
}

TEST(ResizeTypes, HalvingsTallPicturesAndSeveralBandsMatchTheReference) {
  set_threads(3);
  Random random(2);
  for (const DType dtype : sample_types) {
    for (int channels = 1; channels <= 5; ++channels) {
      const int64_t width = random.between(32, 100);
      expect_right_on_every_schedule(noise({70, 2 * width, channels}, dtype, random), {width, 35},
                                     channels % 2 == 0 ? Filter::area : Filter::linear, random);
      expect_right_on_every_schedule(noise({330, 3, channels}, dtype, random), {5, 20},
                                     Filter::pil_lanczos, random);
      expect_right_on_every_schedule(noise({9, 9, channels}, dtype, random), {9, 9},
                                     Filter::lanczos4, random);
    }
    expect_right_on_every_schedule(noise({400, 30, 3}, dtype, random), {40, 290}, Filter::cubic,
                                   random);
  }
}

TEST(ResizeTypes, TheFusedLinearMatchesTheScalarScheduleInEveryLayout) {
  set_threads(3);
  Random random(4);
  for (const DType dtype : sample_types) {
    for (int channels = 1; channels <= 4; ++channels) {
      for (const int tenths : {4, 13, 30, 70, 190}) {
        const int width = random.between(2, 70);
        const int height = random.between(30, 70);
        const int source_width = width * tenths / 10 + 3;
        ASSERT_TRUE(detail::lanes::pays_to_fuse(detail::make_resize_tables(
            {{source_width, 2 * height + 7, width, height}, Filter::linear, dtype, channels})));
        const Tensor image = noise({2 * height + 7, source_width, channels}, dtype, random);
        expect_right_on_every_schedule(image, {width, height}, Filter::linear, random);
        const auto on = [&](ScheduleKind kind) {
          return elements_of(resize_channels(image, {width, height}, {.schedule = {kind}}));
        };
        ASSERT_EQ(on(ScheduleKind::simd), on(ScheduleKind::scalar));
      }
    }
  }
  set_threads(0);
}

TEST(ResizeTypes, TheVectorSchedulesShuffleWhereTheCpuCan) {
  const Variants variants = detail::PreparedResize::of({{99, 99, 40, 40}}).variants();
  for (const Schedule& schedule : cpu_schedules_of("resize")) {
    if (schedule.kind == ScheduleKind::simd || schedule.kind == ScheduleKind::parallel) {
      // Such a variant gets no other weights, so the tests above pass only through the stage.
      EXPECT_EQ(detail::shuffles_rows(choose_variant(variants, schedule)),
                !is_x86 || schedule.isa != Isa::baseline);
    }
  }
}

TEST(ResizeTypes, AnyLayoutGivesTheSameSamples) {
  Random random(3);
  const std::vector<Schedule> schedules = schedules_of("resize");
  for (int round = 0; round < 300; ++round) {
    const auto filter = static_cast<Filter>(random.between(0, filter_names.size() - 1));
    const DType dtype = detail::is_nearest(filter) ? static_cast<DType>(round % dtype_count)
                                                   : sample_types[round % 2];
    const Dims shape = {random.between(1, 2), random.between(1, 12), random.between(1, 40),
                        random.between(1, 6)};
    const Tensor images = scattered(shape, dtype, random);
    const Size size{random.between(1, 40), random.between(1, 12)};
    const Tensor out = scattered({shape[0], size.height, size.width, shape[3]}, dtype, random);
    resized_on(schedules[round / 2 % schedules.size()], images, out, {filter});
    ASSERT_EQ(elements_of(out), elements_of(resize_channels(images.clone(), size, {filter})))
        << name(dtype) << " " << shape << " " << name(filter);
  }
}

TEST(ResizeTypes, TheNearestFiltersTakeAnyType) {
  for (const DType dtype : dtypes_from(DType::u8, DType::f64)) {
    const Tensor mask = arange(5, dtype).unsqueeze(0);
    EXPECT_THAT(resize_channels(mask, {3, 1}, {Filter::nearest}).to_vector<int>(),
                ElementsAre(0, 1, 3));
    EXPECT_THAT(resize_channels(mask, {3, 1}, {Filter::pil_nearest}).to_vector<int>(),
                ElementsAre(0, 2, 4));
  }
  EXPECT_THAT([] { resize_channels(zeros({4, 4}, DType::i64), {2, 2}); },
              fails_with(ErrorCode::wrong_type, "not int64; only the nearest filters"));
}

TEST(ResizeTypes, ANanSpreadsOnlyToTheOutputsThatWeighIt) {
  const Tensor image = ones({12, 120, 3});
  image[5][61][1] = NAN;
  for (const Schedule& schedule : schedules_of("resize")) {
    for (const Filter filter : {Filter::area, Filter::pil_box}) {
      const std::vector<float> out =
          resized_on(schedule, image, empty({4, 50, 3}), {filter}).to_vector<float>();
      EXPECT_EQ(std::ranges::count_if(out, [](float value) { return std::isnan(value); }), 1)
          << name(schedule);
      EXPECT_TRUE(std::isnan(out[(50 + 25) * 3 + 1]));
    }
  }
}

TEST(ResizeTypes, PremultiplyingKeepsAClearPixelsColourOut) {
  for (const auto& [dtype, opaque] :
       {std::pair(DType::u8, 255), {DType::u16, 65535}, {DType::f32, 1}}) {
    const Tensor image = zeros({1, 80, 4}, dtype);
    image[0].slice(0, 0, 80, 2) = tensor({opaque, 0, 0, opaque});
    image[0].slice(0, 1, 80, 2) = tensor({0, opaque, 0, 0});
    const double half = is_float(dtype) ? 0.5 : (opaque + 1) / 2.0;
    for (const Schedule& schedule : schedules_of("resize")) {
      const Tensor out = empty({1, 40, 4}, dtype);
      resized_on(schedule, image, out, {.filter = Filter::pil_box, .premultiply = true});
      EXPECT_THAT(out[0][39].to_vector<double>(), ElementsAre(opaque, 0, 0, half))
          << name(schedule);
      resized_on(schedule, image, out, {Filter::pil_box});
      EXPECT_THAT(out[0][39].to_vector<double>(), ElementsAre(half, half, 0, half));
    }
  }
  EXPECT_THAT([] { resize_channels(zeros({4, 4, 3}), {2, 2}, {.premultiply = true}); },
              fails_with(ErrorCode::invalid_argument, "2 or 4 channels"));
}

TEST(ResizeTypes, ABatchOfColourMayMixSizes) {
  Random random(4);
  const Tensors images = {noise({9, 30, 3}, DType::u16, random),
                          noise({20, 5, 3}, DType::u16, random)};
  for (const Schedule& schedule : schedules_of("resize")) {
    const Device device = device_for(schedule.kind);
    const Tensor out = empty({2, 8, 7, 3}, {DType::u16, device});
    resize_batch_out(out, {images[0].to(device), images[1].to(device)}, {.schedule = schedule});
    EXPECT_EQ(elements_of(out[0].cpu()), elements_of(resize_channels(images[0], {7, 8})));
    EXPECT_EQ(elements_of(out[1].cpu()), elements_of(resize_channels(images[1], {7, 8})));
  }
  EXPECT_THAT([&] { resize_batch_out(empty({2, 8, 7, 4}, DType::u16), images); },
              fails_with(ErrorCode::invalid_argument, "image 0 is uint16 of shape (9, 30, 3)"));
}

}  // namespace
}  // namespace calotype::test
