#include "tests/support/support.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "runtime/base/files/file.h"
#include "runtime/base/machine.h"
#include "runtime/compute/dispatch/profile.h"

namespace calotype::test {

namespace fs = std::filesystem;

namespace {

/// The developer's own profile must not decide what `auto` does here.
class Untuned : public testing::EmptyTestEventListener {
 public:
  void OnTestProgramStart(const testing::UnitTest& /*tests*/) override {
    for (int count = 1; count <= std::max(usable_cpus(), 16); ++count) {
      Profile empty;
      empty.key.threads = count;
      activate(empty);
    }
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): gtest_main offers no other place
[[maybe_unused]] const bool untuned =
    (testing::UnitTest::GetInstance()->listeners().Append(new Untuned), true);

}  // namespace

bool has_shared_data(const std::filesystem::path& data) {
  return exists(data) || std::getenv("CALOTYPE_REQUIRE_SHARED") != nullptr;
}

Picture::Picture(const ImageView& image) : Picture(image.width, image.height, image.channels) {
  for (int y = 0; y < height; ++y) {
    std::copy_n(image.row(y), image.row_bytes(), view().row(y));
  }
}

Picture Random::noise(int width, int height, int channels) {
  Picture picture(width, height, channels);
  std::ranges::generate(picture.pixels, [&] { return between(0, 255); });
  return picture;
}

Picture Random::extremes(int width, int height, int channels) {
  Picture picture(width, height, channels);
  std::ranges::generate(picture.pixels, [&] { return 255 * between(0, 1); });
  return picture;
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "calotype-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw file_failure("create", pattern, errno);
  }
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const std::string& name, std::string_view text) {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  // ext4 flushes a file that is rewritten in place, which is slow.
  fs::remove(file);
  std::ofstream(file, std::ios::binary) << text;
  return file;
}

fs::path TemporaryFolder::write(const std::string& name, std::span<const uint8_t> bytes) {
  return write(name, std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

}  // namespace calotype::test
