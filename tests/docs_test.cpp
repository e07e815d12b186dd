#include "calotype/io/png.h"
#include "tests/support/support.h"

// The example in docs/library.md, which CMake extracts.
#include "library_example.inc"

namespace calotype::test {
namespace {

TEST(Docs, TheLibraryExampleRuns) {
  const Bytes red = {255, 0, 0};
  EXPECT_EQ(thumbnail(red.data(), 1, 1), Bytes(size_t{64} * 64, 76));
  TemporaryFolder folder;
  folder.write("in/a.png", encode_png(Picture(3, 3).view()));
  EXPECT_EQ(prepare(folder / "in", folder / "out.npy"), 1);
}

}  // namespace
}  // namespace calotype::test
