#include "runtime/store/options/option_table.h"

#include "tests/support/support.h"

namespace calotype::test {
namespace {

TEST(OptionTable, EachShownDefaultIsTheRealOne) {
  const auto values = [](const PrepOptions& options) {
    return std::tuple(options.recipe, options.max_pixels, options.decoder, options.schedule,
                      options.format, options.quality);
  };
  int shown = 0;
  for (const Option& option : option_table()) {
    if (!option.usual.empty()) {
      Settings settings;
      option.set(settings, option.usual);
      EXPECT_TRUE(values(settings.prep) == values({})) << option.name;
      ++shown;
    }
  }
  EXPECT_GT(shown, 10);
}

TEST(OptionTable, APresetComesFirstWhereverItWasGiven) {
  OptionChoices choices;
  choices.choose(option_named("size"), "9x8");
  choices.choose(option_named("preset"), "torchvision");
  const Recipe recipe = choices.applied_to({}).prep.recipe;
  EXPECT_EQ(std::tuple(recipe.width, recipe.height, recipe.filter),
            std::tuple(9, 8, Filter::pil_bilinear));
}

TEST(OptionError, EachFrontEndSpellsTheOptionsAndLeavesThePathAlone) {
  const OptionError error("<crop_pct> needs <fit> crop", ErrorCode::invalid_argument, "<a>.npy");
  EXPECT_STREQ(error.what(), "<a>.npy: crop_pct needs fit crop");
  EXPECT_EQ(error.message(Spelling::flag), "<a>.npy: --crop-pct needs --fit crop");
}

}  // namespace
}  // namespace calotype::test
