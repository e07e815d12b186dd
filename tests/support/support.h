#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <random>
#include <span>
#include <vector>

#include "calotype/core/error.h"
#include "calotype/core/image.h"

namespace calotype::test {

using Bytes = std::vector<uint8_t>;

/// Whether the tests were built to run under qemu.
inline constexpr bool is_emulated = CALOTYPE_EMULATED != 0;

#ifdef __x86_64__
inline constexpr bool is_x86 = true;
#else
inline constexpr bool is_x86 = false;
#endif

/// Whether to run the tests of ../shared/data. CALOTYPE_REQUIRE_SHARED makes them run, and so fail,
/// when the folder is missing.
bool has_shared_data(const std::filesystem::path& data);

struct Picture {
  Picture(int columns, int rows, int depth = 1)
      : width(columns), height(rows), channels(depth), pixels(size_t{1} * columns * rows * depth) {}
  /// A copy without gaps between the rows.
  explicit Picture(const ImageView& image);

  MutableImageView view() { return {pixels.data(), width, height, channels}; }
  [[nodiscard]] ImageView view() const { return {pixels.data(), width, height, channels}; }
  uint8_t& at(int x, int y, int c = 0) { return view().row(y)[x * channels + c]; }
  [[nodiscard]] uint8_t at(int x, int y, int c = 0) const {
    return view().row(y)[x * channels + c];
  }

  int width;
  int height;
  int channels;
  Bytes pixels;
};

/// Unlike the standard distributions, this gives the same numbers with every library.
class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }

  Picture noise(int width, int height, int channels = 1);
  /// Only 0 and 255: the largest overshoots.
  Picture extremes(int width, int height, int channels = 1);

 private:
  std::mt19937 engine_;
};

/// A fresh folder, removed with everything in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Makes the folders on the way, and returns the whole path.
  std::filesystem::path write(const std::string& name, std::span<const uint8_t> bytes);
  std::filesystem::path write(const std::string& name, std::string_view text);

 private:
  std::filesystem::path path_;
};

/// Matches a callable that throws an Error with this code and this text in its message.
inline auto fails_with(ErrorCode code, const std::string& text) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

}  // namespace calotype::test
