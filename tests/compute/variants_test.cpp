#include "runtime/compute/dispatch/variants.h"

#include <HalideRuntime.h>

#include "runtime/compare/kernels/listings.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

TEST(Schedule, NamesGoBothWays) {
  for (const char* text : {"auto", "scalar", "simd.avx2", "parallel.avx512", "cuda"}) {
    EXPECT_EQ(name(parse_schedule(text)), text);
  }
  EXPECT_THAT([] { parse_schedule("fast"); },
              fails_with(ErrorCode::invalid_argument, "scalar, simd"));
  EXPECT_THAT([] { parse_schedule("simd."); }, fails_with(ErrorCode::invalid_argument, "avx2"));
}

TEST(Variants, TheWidestRunnableOneIsChosen) {
  const Variant& chosen =
      choose_variant(variants_of("resize", "u8", "linear"), {ScheduleKind::simd});
  EXPECT_EQ(unavailable_reason(chosen), "");
  for (const Variant& variant : variants()) {
    EXPECT_TRUE(variant.isa <= chosen.isa || !unavailable_reason(variant).empty());
  }
}

TEST(Variants, EveryInstructionSetOfThisCpuIsFound) {
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    EXPECT_EQ(isa <= widest_isa(), cpu_has(isa));
  }
  if (is_x86 && !cpu_has(Isa::avx512)) {
    GTEST_SKIP() << "skipped: the schedules for "
                 << (cpu_has(Isa::avx2) ? "AVX-512" : "AVX2 and AVX-512")
                 << ", which this CPU lacks";
  }
}

// A specialisation that is made before parallel() stays serial, and still gives the right result.
TEST(Variants, EveryBranchOfAParallelScheduleHasThreads) {
  for (const Variant& variant : variants()) {
    if (variant.schedule == ScheduleKind::parallel) {
      const std::string loops = measure::listings_of({&variant}).front().text;
      EXPECT_THAT(loops, testing::HasSubstr("parallel ")) << variant.kernel;
      EXPECT_THAT(loops, testing::Not(testing::HasSubstr("for band"))) << variant.kernel;
    }
  }
}

TEST(Variants, NothingFallsBack) {
  for (const char* text : {"scalar.avx2", "cuda.avx2"}) {
    EXPECT_THAT(
        [&] { choose_variant(variants_of("resize", "u8", "linear"), parse_schedule(text)); },
        fails_with(ErrorCode::unavailable, text));
  }
}

TEST(Variants, AHalideErrorIsThrownInsteadOfAborting) {
  const PipelineEntry failing = [](void** arguments) {
    return halide_error_buffer_argument_is_null(*static_cast<void**>(arguments[0]), "pixels");
  };
  EXPECT_THAT([&] { run_pipeline("demo", failing); },
              fails_with(ErrorCode::internal, "demo failed: Buffer argument pixels"));
}

}  // namespace
}  // namespace calotype::test
