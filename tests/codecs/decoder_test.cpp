#include "runtime/codecs/decoder.h"

#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/png/png.h"
#include "tests/support/support.h"

namespace calotype::test {
namespace {

namespace fs = std::filesystem;

Picture decode(const fs::path& path, Luma luma = Luma::bt601,
               size_t chunk = ByteReader::image_chunk) {
  FileSource source(path);
  ByteReader file(source, chunk);
  const std::unique_ptr<Decoder> decoder = open_image(file, luma);
  const ImageHeader& header = decoder->header();
  if (int64_t{header.width} * header.height > 10'000'000) {
    throw Error(ErrorCode::bad_data, "too large for a test");
  }
  Picture picture(header.width, header.height, header.decoded_channels);
  decoder->decode(picture.view());
  return picture;
}

/// Empty if the file is refused as bad.
Bytes pixels_or_nothing(const fs::path& path, Luma luma = Luma::bt601) {
  try {
    return decode(path, luma).pixels;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::bad_data) << error.what();
    return {};
  }
}

TEST(Decoder, ReadsWhatTheEncodersWrite) {
  TemporaryFolder folder;
  const Picture picture = Random(1).noise(301, 203);
  EXPECT_EQ(decode(folder.write("a", encode_png(picture.view()))).pixels, picture.pixels);
  const Picture lossy = decode(folder.write("b", encode_jpeg(picture.view(), 100)));
  ASSERT_EQ(lossy.pixels.size(), picture.pixels.size());
  for (size_t i = 0; i < lossy.pixels.size(); ++i) {
    ASSERT_NEAR(lossy.pixels[i], picture.pixels[i], 2);
  }
}

TEST(Decoder, TheChunkSizeChangesNothing) {
  TemporaryFolder folder;
  const Picture picture = Random(2).noise(90, 70);
  for (const Bytes& file : {encode_png(picture.view()), encode_jpeg(picture.view(), 90)}) {
    const fs::path path = folder.write("a", file);
    EXPECT_EQ(decode(path, Luma::bt601, 17).pixels, decode(path).pixels);
  }
}

TEST(Decoder, ACutFileIsRefusedUnlessOnlyItsEndMarkerIsMissing) {
  TemporaryFolder folder;
  const Picture picture = Random(3).noise(24, 24);
  for (const auto& [file, marker_size] :
       {std::pair(encode_png(picture.view()), 12), std::pair(encode_jpeg(picture.view(), 90), 2)}) {
    const Bytes whole = decode(folder.write("a", file)).pixels;
    for (size_t size = 8; size < file.size(); ++size) {
      const fs::path path = folder.write("a", std::span(file).first(size));
      if (size + marker_size >= file.size()) {
        ASSERT_EQ(decode(path).pixels, whole) << size;
      } else {
        ASSERT_THAT([&] { decode(path); }, fails_with(ErrorCode::bad_data, "truncated")) << size;
      }
    }
  }
}

TEST(Decoder, AChangedPngNeverGivesOtherPixels) {
  TemporaryFolder folder;
  const Picture picture = Random(4).noise(20, 20);
  const Bytes file = encode_png(picture.view());
  for (size_t at = 0; at < file.size(); ++at) {
    Bytes changed = file;
    changed[at] ^= 0x10;
    const Bytes pixels = pixels_or_nothing(folder.write("a", changed));
    ASSERT_TRUE(pixels.empty() || pixels == picture.pixels) << at;
  }
}

// JPEG has no checksum, so some damage cannot be seen. None may do worse than a refusal.
TEST(Decoder, AChangedJpegIsDecodedOrRefused) {
  TemporaryFolder folder;
  Random random(5);
  const Bytes file = encode_jpeg(random.noise(40, 24).view(), 80);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    Bytes changed = file;
    changed[random.between(0, static_cast<int>(file.size()) - 1)] = random.between(0, 255);
    refused += pixels_or_nothing(folder.write("a", changed)).empty() ? 1 : 0;
  }
  EXPECT_GT(refused, 200);
}

TEST(Decoder, ThePublicTestFilesDecodeOrAreRefused) {
  const fs::path formats = fs::path(CALOTYPE_SHARED_DATA) / "formats";
  if (!has_shared_data(formats)) {
    GTEST_SKIP() << "skipped: ../shared/data is not there";
  }
  int files = 0;
  for (const char* folder : {"pngsuite", "jpeg", "orientation"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(formats / folder)) {
      const fs::path& path = entry.path();
      const std::string file = path.filename();
      if (has_image_extension(file)) {
        ++files;
        const bool invalid = file.starts_with('x') || file == "monkey12.jpg";
        for (const Luma luma : {Luma::bt601, Luma::opencv, Luma::pillow}) {
          EXPECT_EQ(pixels_or_nothing(path, luma).empty(), invalid) << file;
        }
      }
    }
  }
  EXPECT_GT(files, 200);
}

}  // namespace
}  // namespace calotype::test
