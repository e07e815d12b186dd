#include <map>

#include "calotype/dataset/recipe.h"
#include "calotype/ops/resize.h"
#include "runtime/base/files/hash.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

std::string hash_of_results(Filter filter, const Schedule& schedule) {
  constexpr auto cases = std::to_array<std::array<int, 5>>({{1024, 768, 1, 512, 512},
                                                            {1024, 683, 3, 224, 224},
                                                            {640, 480, 1, 512, 512},
                                                            {1024, 1024, 1, 512, 512},
                                                            {1536, 1024, 1, 512, 512},
                                                            {343, 343, 3, 7, 7},
                                                            {3, 700, 1, 20, 20},
                                                            {37, 29, 1, 301, 203}});
  Random random(2026);
  Hasher hasher;
  for (const auto& [source_width, source_height, channels, width, height] : cases) {
    for (const auto make : {&Random::noise, &Random::extremes}) {
      const Picture source = (random.*make)(source_width, source_height, channels);
      Picture result(width, height);
      resize(source.view(), result.view(), {.filter = filter, .schedule = schedule});
      hasher.add(result.pixels);
    }
  }
  return to_hex(hasher.value());
}

// Users store these pixels. Tuning must leave every hash alone; only a corrected result may change
// one, together with pixel_version.
TEST(Resize, GoldenHashesHold) {
  static_assert(pixel_version == 1);
  const std::map<std::string_view, std::string> golden = {
      {"area", "27dec786f20e934e"},         {"cubic", "475df3f773913c3b"},
      {"lanczos4", "4e2d2f97ad981fb1"},     {"linear", "766909219a582481"},
      {"nearest", "edd92b7fa3d428ef"},      {"pil-bicubic", "61eded16478a438c"},
      {"pil-bilinear", "aa95ac60d5fbd4fb"}, {"pil-box", "8a3b802f87737b70"},
      {"pil-hamming", "22b165899368e3ff"},  {"pil-lanczos", "40012749712848e1"},
      {"pil-nearest", "c94da181764366ec"},

  };
  for (const Schedule& schedule : schedules_of("resize")) {
    std::map<std::string_view, std::string> found;
    for (size_t filter = 0; filter < filter_names.size(); ++filter) {
      found[filter_names[filter]] = hash_of_results(static_cast<Filter>(filter), schedule);
    }
    EXPECT_THAT(found, testing::ContainerEq(golden)) << name(schedule);
  }
}

}  // namespace
}  // namespace calotype::test
