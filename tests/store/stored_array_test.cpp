#include "runtime/store/formats/stored_array.h"

#include "calotype/dataset/prep.h"
#include "runtime/codecs/png/png.h"
#include "tests/support/support.h"

namespace calotype::test {
namespace {

namespace fs = std::filesystem;

/// Two datasets of one shape, from which a test assembles what a crash would leave.
class StoredArray : public testing::Test {
 protected:
  void SetUp() override {
    const fs::path source = folder.write("a.png", encode_png(Random(7).noise(30, 30).view()));
    prep({&source, 1}, array, {.recipe = {8, 8, Filter::nearest}});
    prep({&source, 1}, folder / "new.npy", {.recipe = {8, 8, Filter::area}});
  }

  [[nodiscard]] Filter filter_in_index() const {
    return open_dataset(array).value_or(StoredDataset()).recipe.filter;
  }

  TemporaryFolder folder;
  fs::path array = folder / "out.npy";
  fs::path pending = folder / "out.index.json.pending";
};

TEST_F(StoredArray, ACrashBeforeTheArrayMovedKeepsTheOldPair) {
  fs::rename(folder / "new.index.json", pending);
  EXPECT_EQ(filter_in_index(), Filter::nearest);
  EXPECT_FALSE(fs::exists(pending));
}

TEST_F(StoredArray, ACrashAfterTheArrayMovedIsFinished) {
  fs::rename(folder / "new.index.json", pending);
  fs::rename(folder / "new.npy", array);
  EXPECT_EQ(filter_in_index(), Filter::area);
  EXPECT_FALSE(fs::exists(pending));
}

TEST_F(StoredArray, RefusesAnIndexThatIsNotItsOwn) {
  const auto expect_refused = [&](std::string_view text, const char* cause) {
    folder.write("out.index.json", text);
    EXPECT_THAT([&] { open_dataset(array); }, fails_with(ErrorCode::bad_data, cause));
  };
  expect_refused(R"({"version": 1, "recipe": {"size": [8, 8], "exif": true}, "rows": []})",
                 "describes another array");
  expect_refused(R"({"version": 2})", "index version 2");
  expect_refused(R"({"version": 1, "arr)", "out.index.json: damaged index");
}

}  // namespace
}  // namespace calotype::test
