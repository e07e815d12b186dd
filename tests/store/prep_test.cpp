#include "calotype/dataset/prep.h"

#include <fmt/core.h>

#include "calotype/core/thread_pool.h"
#include "calotype/dataset/load.h"
#include "runtime/codecs/png/png.h"
#include "runtime/kernels/array_files/npy.h"
#include "tests/support/reference_resize.h"

namespace calotype::test {
namespace {

namespace fs = std::filesystem;

class Prep : public testing::Test {
 protected:
  /// Every seventh file is empty, and the first is by far the slowest.
  std::string write_sources(int count, const Recipe& recipe) {
    Random random(6);
    std::string rows;
    for (int i = 0; i < count; ++i) {
      const Picture picture = i == 0 ? random.noise(1200, 1200) : random.noise(9, 7);
      const bool bad = i % 7 == 3;
      folder.write(fmt::format("in/{:03}.png", i), bad ? Bytes() : encode_png(picture.view()));
      if (!bad) {
        const Picture row = reference_resize(picture, recipe.width, recipe.height, recipe.filter);
        rows.append(row.pixels.begin(), row.pixels.end());
      }
    }
    return rows;
  }

  [[nodiscard]] std::vector<std::string> folder_contents() const {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  TemporaryFolder folder;
  std::vector<fs::path> sources = {folder / "in"};
  PrepOptions options{.recipe = {.width = 20, .height = 10}};
};

TEST_F(Prep, TakesOnePathOrOneFilesBytes) {
  const Picture picture = Random(1).noise(31, 17);
  const Bytes file = encode_png(picture.view());
  const std::string path = folder.write("in/a.png", file);
  const auto bytes_in = [](const Tensor& tensor) {
    const auto* first = static_cast<const uint8_t*>(tensor.data_ptr());
    return Bytes(first, first + tensor.nbytes());
  };
  const Picture row = reference_resize(picture, 20, 10, options.recipe.filter);
  EXPECT_EQ(bytes_in(load(path.c_str(), options)), row.pixels);
  EXPECT_EQ(bytes_in(load(path, options)), row.pixels);
  EXPECT_EQ(bytes_in(load(file, options)), row.pixels);
  EXPECT_EQ(load_encoded(std::vector<EncodedImage>{file, file}, options).size(0), 2);
  EXPECT_EQ(bytes_in(decode(path, options)), picture.pixels);
  EXPECT_EQ(bytes_in(decode(file, options)), picture.pixels);
  EXPECT_EQ(prep(path.c_str(), folder / "out.npy", options).decoders.png, 1);
}

TEST_F(Prep, RowsAndReportsKeepTheirOrderOnAnyNumberOfThreads) {
  const std::string rows = write_sources(200, options.recipe);
  for (const int count : {1, 2, 9}) {
    set_threads(count);
    std::vector<fs::path> skipped;
    size_t last_done = 0;
    options.on_skip = [&](const SkippedFile& file) { skipped.push_back(file.path); };
    options.on_progress = [&](size_t done, size_t /*total*/) {
      EXPECT_GE(done, std::exchange(last_done, done));
    };
    fs::remove(folder / "out.npy");
    const PrepSummary summary = prep(sources, folder / "out.npy", options);
    EXPECT_EQ(read_text(folder / "out.npy").substr(npy_header_size), rows);
    EXPECT_EQ(summary.rows, 171);
    EXPECT_EQ(summary.threads, count);
    EXPECT_EQ(last_done, 200);
    EXPECT_EQ(skipped.size(), 29);
    EXPECT_TRUE(std::ranges::is_sorted(skipped));
  }
}

// Rows of 20 MB leave room to hold only one, so the other threads have to wait.
TEST_F(Prep, ThreadsThatWaitForTheirTurnFinishOrFailWithTheRest) {
  set_threads(6);
  write_sources(9, options.recipe);
  options.recipe = {.width = 5000, .height = 4000, .filter = Filter::nearest};
  EXPECT_EQ(prep(sources, folder / "out.npy", options).rows, 8);
  fs::remove(folder / "out.npy");
  options.on_progress = [](size_t, size_t) { throw Error(ErrorCode::io, "gave up"); };
  EXPECT_THAT([&] { prep(sources, folder / "out.npy", options); },
              fails_with(ErrorCode::io, "gave up"));
}

TEST_F(Prep, StrictNamesTheFirstBadFileAndLeavesNothing) {
  set_threads(4);
  write_sources(50, options.recipe);
  options.strict = true;
  for (const char* output : {"out.npy", "out"}) {
    EXPECT_THAT([&] { prep(sources, folder / output, options); },
                fails_with(ErrorCode::bad_data, "003.png: empty file"));
    EXPECT_THAT(folder_contents(), testing::ElementsAre("in"));
  }
}

TEST_F(Prep, AnInterruptionKeepsTheEarlierOutputAndTheWorkDone) {
  const std::string rows = write_sources(50, {.width = 21, .height = 10});
  prep(sources, folder / "out.npy", options);
  const std::string earlier = read_text(folder / "out.npy") + read_text(folder / "out.index.json");
  std::atomic<bool> interrupt = false;
  options.recipe.width = 21;
  options.interrupt = &interrupt;
  options.on_progress = [&](size_t done, size_t /*total*/) { interrupt = done > 0; };
  EXPECT_THAT([&] { prep(sources, folder / "out.npy", options); },
              fails_with(ErrorCode::interrupted, "interrupted"));
  EXPECT_EQ(read_text(folder / "out.npy") + read_text(folder / "out.index.json"), earlier);
  options.interrupt = nullptr;
  EXPECT_GT(prep(sources, folder / "out.npy", options).reused, 0);
  EXPECT_EQ(read_text(folder / "out.npy").substr(npy_header_size), rows);
  EXPECT_EQ(folder_contents().size(), 3);
}

}  // namespace
}  // namespace calotype::test
