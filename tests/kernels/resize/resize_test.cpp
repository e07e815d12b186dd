#include "calotype/ops/resize.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <thread>

#include "calotype/core/thread_pool.h"
#include "runtime/base/parallel.h"
#include "runtime/compute/dispatch/variants.h"
#include "runtime/kernels/resize/prepared.h"
#include "runtime/kernels/resize/run.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/reference_resize.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

using testing::Each;
using testing::ElementsAre;

struct Sizes {
  int source_width;
  int source_height;
  int width;
  int height;
};

/// Each of OpenCV's area rules, Pillow's other order, and sizes around a vector, a strip and a
/// band.
constexpr auto chosen_sizes = std::to_array<Sizes>({
    {1, 1, 1, 1},         {1, 1, 5, 3},         {5, 3, 1, 1},       {3, 1, 7, 1},
    {1, 700, 1, 33},      {3, 700, 9, 40},      {700, 3, 40, 9},    {343, 343, 7, 7},
    {256, 200, 128, 100}, {384, 200, 128, 100}, {128, 2, 64, 1},    {126, 6, 63, 3},
    {202, 134, 101, 67},  {160, 120, 128, 128}, {98, 49, 2, 1},     {63, 15, 65, 17},
    {64, 16, 64, 17},     {65, 17, 63, 17},     {129, 97, 129, 97}, {127, 500, 64, 300},
    {900, 9, 45, 13},     {1000, 30, 71, 5},    {4000, 5, 7, 2},    {5, 400, 2, 7},
    {9, 7, 300, 600},
});

std::vector<Sizes> test_sizes(Random& random) {
  std::vector<Sizes> sizes(chosen_sizes.begin(), chosen_sizes.end());
  for (int i = 0; i < 100; ++i) {
    const auto side = [&] { return random.between(1, random.between(0, 2) == 0 ? 12 : 260); };
    sizes.push_back({side(), side(), side(), side()});
  }
  return sizes;
}

/// An image against a guard page, with gaps between its rows, and perhaps stored bottom up.
class GuardedImage {
 public:
  static constexpr uint8_t filler = 0xab;

  GuardedImage(int width, int height, int channels, Flush flush, Random& random)
      : view{nullptr, width, height, channels, width * channels + random.between(0, 1) * 5},
        size_(view.stride * (height - 1) + view.row_bytes()),
        memory_(size_, flush) {
    view.data = memory_.data();
    clear();
    if (random.between(0, 3) == 0) {
      view = view.upside_down();
    }
  }

  void clear() { std::fill_n(memory_.data(), size_, filler); }

  [[nodiscard]] bool gaps_untouched() const {
    const size_t stride = std::abs(view.stride);
    for (size_t row_end = view.row_bytes(); row_end < size_; row_end += stride) {
      const std::span gap(memory_.data() + row_end, stride - view.row_bytes());
      if (std::ranges::count(gap, filler) != std::ssize(gap)) {
        return false;
      }
    }
    return true;
  }

  MutableImageView view;

 private:
  size_t size_;
  GuardedMemory memory_;
};

void expect_reference_bytes(Filter filter, const Sizes& sizes, Random& random) {
  const auto [source_width, source_height, width, height] = sizes;
  const int channels = random.between(0, 1) == 0 ? 1 : 3;
  const LumaWeights luma =
      std::array{cvtcolor_weights, imread_weights, pillow_weights}[random.between(0, 2)];
  const Picture picture = random.between(0, 1) == 0
                              ? random.noise(source_width, source_height, channels)
                              : random.extremes(source_width, source_height, channels);
  const Picture expected = reference_resize(picture, width, height, filter, luma);

  const Flush flush = random.between(0, 2) == 0 ? Flush::start : Flush::end;
  const GuardedScratch scratch(flush);
  const GuardedImage source(source_width, source_height, channels, flush, random);
  for (int y = 0; y < source_height; ++y) {
    std::copy_n(picture.view().row(y), source.view.row_bytes(), source.view.row(y));
  }
  GuardedImage output(width, height, 1, flush, random);
  for (const Schedule& schedule : schedules_of("resize")) {
    SCOPED_TRACE(fmt::format("{}x{}x{} to {}x{} on {}", source_width, source_height, channels,
                             width, height, name(schedule)));
    output.clear();
    const Schedule ran = resize(source.view, output.view, {filter, luma, schedule});
    ASSERT_TRUE(ran == schedule || schedule.kind == ScheduleKind::automatic);
    ASSERT_EQ(Picture(output.view).pixels, expected.pixels);
    ASSERT_TRUE(output.gaps_untouched());
  }
}

void expect_each_channels_reference_bytes(Filter filter, const Sizes& sizes, int channels,
                                          Random& random) {
  const auto [source_width, source_height, width, height] = sizes;
  const Flush flush = random.between(0, 2) == 0 ? Flush::start : Flush::end;
  const GuardedScratch scratch(flush);
  const GuardedImage source(source_width, source_height, channels, flush, random);
  Picture expected(width, height, channels);
  for (int c = 0; c < channels; ++c) {
    const Picture plane = c == 1 ? random.extremes(source_width, source_height)
                                 : random.noise(source_width, source_height);
    const Picture small = reference_resize(plane, width, height, filter);
    detail::tensor_of(source.view).slice(2, c, c + 1).copy_(detail::tensor_of(plane.view()));
    detail::tensor_of(expected.view()).slice(2, c, c + 1).copy_(detail::tensor_of(small.view()));
  }
  GuardedImage output(width, height, channels, flush, random);
  for (const Schedule& schedule : schedules_of("resize")) {
    SCOPED_TRACE(fmt::format("{}x{}x{} to {}x{} on {}", source_width, source_height, channels,
                             width, height, name(schedule)));
    output.clear();
    resize(source.view, output.view, {.filter = filter, .schedule = schedule});
    ASSERT_EQ(Picture(output.view).pixels, expected.pixels);
    ASSERT_TRUE(output.gaps_untouched());
  }
}

Picture resized(const Picture& source, int width, int height, const ResizeOptions& options) {
  Picture result(width, height);
  resize(source.view(), result.view(), options);
  return result;
}

class EachFilter : public testing::TestWithParam<size_t> {
 protected:
  Filter filter = static_cast<Filter>(GetParam());
};

TEST_P(EachFilter, EveryScheduleGivesTheReferenceBytes) {
  set_threads(3);
  Random random(GetParam());
  for (const Sizes& sizes : test_sizes(random)) {
    ASSERT_NO_FATAL_FAILURE(expect_reference_bytes(filter, sizes, random));
  }
}

TEST_P(EachFilter, EveryScheduleResizesEachChannelAsAGray) {
  set_threads(3);
  Random random(GetParam());
  const std::vector<Sizes> all = test_sizes(random);
  for (size_t k = 0; k < chosen_sizes.size() + 15; ++k) {
    const int channels = 2 + static_cast<int>(k + GetParam()) % 4;
    ASSERT_NO_FATAL_FAILURE(expect_each_channels_reference_bytes(filter, all[k], channels, random));
  }
}

TEST_P(EachFilter, OnePixelFillsAnySize) {
  Picture dot(1, 1);
  dot.at(0, 0) = 77;
  const Picture grown = resized(dot, 5, 3, {filter});
  EXPECT_THAT(grown.pixels, Each(77));
  EXPECT_THAT(resized(grown, 1, 1, {filter}).pixels, ElementsAre(77));
}

INSTANTIATE_TEST_SUITE_P(Resize, EachFilter, testing::Range(size_t{0}, filter_names.size()),
                         [](const auto& parameter) {
                           std::string label(filter_names[parameter.param]);
                           std::ranges::replace(label, '-', '_');
                           return label;
                         });

TEST(Resize, TheFiltersReachEveryCompiledMethod) {
  std::set<const Variant*> reached;
  for (size_t filter = 0; filter < filter_names.size(); ++filter) {
    for (const DType dtype : {DType::u8, DType::u16, DType::f32}) {
      for (const detail::ResizeShape& shape :
           {detail::ResizeShape(343, 343, 7, 7), {256, 200, 128, 100}}) {
        const detail::ResizeSpec spec =
            detail::spec_for(shape, static_cast<Filter>(filter), dtype, 1);
        reached.insert(detail::PreparedResize::of(spec).variants().data());
      }
    }
  }
  for (const Variants group : variant_groups()) {
    EXPECT_TRUE(group[0].kernel != "resize" || reached.contains(group.data())) << group[0].method;
  }
}

TEST(Resize, SamplesWhereEachLibraryDoes) {
  Picture ramp(5, 1);
  ramp.pixels = {0, 10, 20, 30, 40};
  EXPECT_THAT(resized(ramp, 3, 1, {Filter::nearest}).pixels, ElementsAre(0, 10, 30));
  EXPECT_THAT(resized(ramp, 3, 1, {Filter::pil_nearest}).pixels, ElementsAre(0, 20, 40));
  Picture step(2, 1);
  step.pixels = {0, 200};
  EXPECT_THAT(resized(step, 4, 1, {Filter::linear}).pixels, ElementsAre(0, 50, 150, 200));
}

// Halving a ramp puts every result half-way between two bytes. Rounding up would brighten photos.
TEST(Resize, CubicRoundsTiesToEven) {
  Picture ramp(12, 1);
  ramp.pixels = {0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9};
  EXPECT_THAT(resized(ramp, 6, 1, {Filter::cubic}).pixels, ElementsAre(0, 2, 4, 6, 8, 9));
  ramp.pixels = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10};
  EXPECT_THAT(resized(ramp, 6, 1, {Filter::cubic}).pixels, ElementsAre(0, 2, 4, 6, 8, 10));
}

TEST(Resize, AliasesOnlyWhereTheLibraryDoes) {
  Picture stripes(32, 32);
  for (size_t i = 0; i < stripes.pixels.size(); i += 4) {
    stripes.pixels[i] = 255;
  }
  EXPECT_THAT(resized(stripes, 8, 8, {Filter::linear}).pixels, Each(0));
  EXPECT_THAT(resized(stripes, 8, 8, {Filter::area}).pixels, Each(64));
  const Picture smooth = resized(stripes, 8, 8, {Filter::pil_bilinear});
  for (int y = 0; y < 8; ++y) {
    EXPECT_THAT(Bytes(smooth.view().row(y), smooth.view().row(y) + 8),
                ElementsAre(73, 64, 64, 64, 64, 64, 64, 46));
  }
}

TEST(Resize, AutoUsesThreadsOnlyForLargeWorkOutsideALoop) {
  set_threads(2);
  const auto chosen = [](int side) {
    const Picture source(side, side);
    Picture output(side / 2, side / 2);
    return resize(source.view(), output.view()).kind;
  };
  EXPECT_EQ(chosen(64), ScheduleKind::simd);
  EXPECT_EQ(chosen(2000), ScheduleKind::parallel);
  parallel_for(2, 2, [&](size_t, int) { EXPECT_EQ(chosen(2000), ScheduleKind::simd); });
  set_threads(1);
  EXPECT_EQ(chosen(2000), ScheduleKind::simd);
}

TEST(Resize, RefusesBadOperands) {
  Picture gray(8, 8);
  Picture other(4, 4);
  const auto attempt = [](ImageView source, MutableImageView output) {
    return [=] { resize(source, output); };
  };
  const auto invalid = [](const char* text) {
    return fails_with(ErrorCode::invalid_argument, text);
  };
  uint8_t* data = gray.pixels.data();
  EXPECT_THAT(attempt({data, 2, 2, 4}, other.view()), invalid("got 4 and 1"));
  EXPECT_THAT(attempt(gray.view(), {other.pixels.data(), 1, 1, 3}), invalid("got 1 and 3"));
  EXPECT_THAT(attempt({data, 0, 8}, other.view()), invalid("source (0x8) has no pixels"));
  EXPECT_THAT(attempt(gray.view(), {nullptr, 4, 4}), invalid("output (4x4) has no pixels"));
  EXPECT_THAT(attempt({data, 8, 8, 1, 7}, other.view()), invalid("a stride of 7"));
  EXPECT_THAT(attempt(gray.view(), {data + 60, 2, 2}), invalid("overlaps"));
  EXPECT_THAT(attempt({data, 60000, 60000}, other.view()),
              fails_with(ErrorCode::too_large, "2 GiB"));
}

TEST(Resize, WorksInAForkedChild) {
  if (is_emulated) {
    GTEST_SKIP() << "skipped: qemu cannot start a thread in the fork of a threaded process";
  }
  set_threads(2);
  const Picture source = Random(1).noise(400, 600);
  const ResizeOptions options{.schedule = {ScheduleKind::parallel}};
  for (int round = 0; round < 50; ++round) {
    const Picture expected = resized(source, 200, 333, options);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(resized(source, 200, 333, options).pixels == expected.pixels ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST(Resize, ManyCallersShareThePool) {
  set_threads(3);
  const Picture source = Random(2).noise(300, 500);
  const Picture expected = reference_resize(source, 100, 400, Filter::cubic);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      const ResizeOptions options{.filter = Filter::cubic, .schedule = {ScheduleKind::parallel}};
      for (int round = 0; round < 50; ++round) {
        ASSERT_EQ(resized(source, 100, 400, options).pixels, expected.pixels);
      }
    });
  }
}

}  // namespace
}  // namespace calotype::test
