// The fast paths against libjpeg-turbo and libpng, on files that those libraries wrote.

#include <png.h>

#include <cstdio>
#include <set>

#include "runtime/base/files/fingerprint.h"
#include "runtime/codecs/decoder.h"
#include "runtime/codecs/png/png_unfilter.h"
#include "runtime/compute/dispatch/variants.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/support.h"
#include "tests/support/tensors.h"

#include <jpeglib.h>

namespace calotype::test {
namespace {

struct JpegStyle {
  int quality = 90;
  int across = 2;
  int down = 2;
  int restart_interval = 0;
  bool optimised = false;
  bool progressive = false;
  /// In place of libjpeg's usual progression.
  std::vector<jpeg_scan_info> scans = {};
};

Bytes jpeg_of(Picture picture, const JpegStyle& style) {
  jpeg_compress_struct codec{};
  jpeg_error_mgr errors{};
  codec.err = jpeg_std_error(&errors);
  jpeg_create_compress(&codec);
  uint8_t* memory = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&codec, &memory, &size);
  codec.image_width = picture.width;
  codec.image_height = picture.height;
  codec.input_components = picture.channels;
  codec.in_color_space = picture.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, style.quality, TRUE);
  codec.comp_info[0].h_samp_factor = style.across;
  codec.comp_info[0].v_samp_factor = style.down;
  codec.restart_interval = style.restart_interval;
  codec.optimize_coding = style.optimised ? TRUE : FALSE;
  if (style.progressive) {
    jpeg_simple_progression(&codec);
  }
  if (!style.scans.empty()) {
    codec.scan_info = style.scans.data();
    codec.num_scans = static_cast<int>(style.scans.size());
  }
  jpeg_start_compress(&codec, TRUE);
  for (int y = 0; y < picture.height; ++y) {
    uint8_t* row = picture.view().row(y);
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
  jpeg_destroy_compress(&codec);
  const Bytes file(memory, memory + size);
  std::free(memory);
  return file;
}

/// Each row gets a filter at random.
Bytes png_of(const Picture& picture, int color_type, Random& random) {
  Bytes file;
  png_structp codec = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(codec);
  const auto append = [](png_structp from, png_bytep bytes, size_t count) {
    std::copy_n(bytes, count, std::back_inserter(*static_cast<Bytes*>(png_get_io_ptr(from))));
  };
  png_set_write_fn(codec, &file, append, [](png_structp /*codec*/) {});
  png_set_compression_buffer_size(codec, random.between(20, 9000));
  png_set_IHDR(codec, info, picture.width, picture.height, 8, color_type, 0, 0, 0);
  const Picture palette = random.noise(256, 1, 3);
  if (color_type == PNG_COLOR_TYPE_PALETTE) {
    png_set_PLTE(codec, info, reinterpret_cast<const png_color*>(palette.pixels.data()), 256);
  }
  png_set_filter(codec, 0, PNG_ALL_FILTERS);
  png_write_info(codec, info);
  for (int y = 0; y < picture.height; ++y) {
    if (y > 0 && picture.width > 1) {
      png_set_filter(codec, 0, PNG_FILTER_NONE << random.between(0, 4));
    }
    png_write_row(codec, picture.view().row(y));
  }
  png_write_end(codec, nullptr);
  png_destroy_write_struct(&codec, &info);
  return file;
}

/// Noise, hard edges, or a faint texture, which between them use codes of every length.
Picture any_picture(Random& random, int width, int height, int channels) {
  const int kind = random.between(0, 3);
  Picture picture =
      kind == 0 ? random.extremes(width, height, channels) : random.noise(width, height, channels);
  if (kind >= 2) {
    const int faintness = random.between(2, 7);
    for (size_t k = 0; k < picture.pixels.size(); ++k) {
      picture.pixels[k] = (picture.pixels[k] >> faintness) + k / channels % width;
    }
  }
  return picture;
}

NeededPixels any_part(Random& random, int width, int height) {
  NeededPixels needed{std::vector<bool>(height), random.between(0, width - 1)};
  needed.right = random.between(needed.left + 1, width);
  const int sparseness = random.between(0, 20);
  for (int y = 0; y < height; ++y) {
    needed.rows[y] = random.between(0, sparseness) == 0;
  }
  return needed;
}

struct Request {
  Luma luma = Luma::bt601;
  Wanted wanted = Wanted::gray;
  NeededPixels needed = {};
  size_t chunk = ByteReader::image_chunk;
  int reduction = 1;
  /// Lets the lanes take a scan of any length.
  size_t least_bytes_for_lanes = 1;
  /// Whether they must decode most of it, where the CPU has them.
  bool expects_lanes = false;
};

/// Whether the fast path takes the file, on every instruction set that has one for it. Either way,
/// the pixels must be the library's, and the file's hash too.
bool is_fast(const std::filesystem::path& path, const Request& request = {}) {
  FingerprintedSource first_reading(std::make_unique<FileSource>(path));
  ByteReader reader(first_reading, request.chunk);
  std::unique_ptr<Decoder> decoder = open_image(reader, request.luma, request.wanted);
  const ImageHeader header = decoder->header();
  const int width = (header.width + request.reduction - 1) / request.reduction;
  const int height = (header.height + request.reduction - 1) / request.reduction;
  const DecodePath jpeg_path = header.progressive ? DecodePath::progressive : DecodePath::baseline;
  const DecodePath its_path = header.format == Format::png ? DecodePath::png : jpeg_path;
  Picture expected(width, height, header.decoded_channels);
  decoder->reduce(request.reduction);
  decoder->decode(expected.view());
  const Fingerprint fingerprint = first_reading.fingerprint();

  // libjpeg is the faster for colour on an x86 CPU without AVX2, so no fast path exists there.
  const bool needs_avx2 = header.format == Format::jpeg && header.decoded_channels == 3 && is_x86;
  std::set<bool> answers;
  for (int isa = 0; isa <= static_cast<int>(widest_isa()); ++isa) {
    FingerprintedSource file(std::make_unique<FileSource>(path));
    reader.open(file);
    decoder = open_image(reader, request.luma, request.wanted);
    const GuardedMemory memory(expected.pixels.size(), isa % 2 == 0 ? Flush::end : Flush::start);
    const MutableImageView pixels{memory.data(), width, height, expected.channels};
    ImageBuffer workspace;
    decoder->reduce(request.reduction);
    const DecodePath path_taken = decoder->decode_fast(
        {pixels, request.needed, static_cast<Isa>(isa), workspace, request.least_bytes_for_lanes});
    const bool taken = path_taken != DecodePath::library;
    const bool may_use_lanes = static_cast<Isa>(isa) == Isa::avx512;
    if (may_use_lanes && (request.expects_lanes || path_taken == DecodePath::baseline_lanes)) {
      EXPECT_EQ(path_taken, DecodePath::baseline_lanes);
    } else {
      EXPECT_TRUE(!taken || path_taken == its_path);
    }
    if (!taken) {
      decoder->decode(pixels);
    }
    if (isa > 0 || !needs_avx2) {
      answers.insert(taken);
    }
    EXPECT_EQ(file.fingerprint(), fingerprint);
    const int left = request.needed.left * expected.channels;
    const int right = std::min(request.needed.right, width) * expected.channels;
    for (int y = 0; y < height; ++y) {
      if (request.needed.has_row(y) &&
          !std::equal(pixels.row(y) + left, pixels.row(y) + right, expected.view().row(y) + left)) {
        ADD_FAILURE() << path << " differs in row " << y << " on instruction set " << isa;
        break;
      }
    }
  }
  EXPECT_LE(answers.size(), 1) << path << " takes the fast path on only some instruction sets";
  return answers.contains(true);
}

/// Any valid progression: bands of coefficients, each sent from some bit and then refined.
std::vector<jpeg_scan_info> any_scans(Random& random, int components) {
  std::vector<jpeg_scan_info> bands;
  bands.reserve(components);
  const bool interleaves = random.between(0, 1) == 1;
  for (int c = 0; c < (interleaves ? 1 : components); ++c) {
    bands.push_back({interleaves ? components : 1, {c, 1, 2}, 0, 0, 0, random.between(0, 2)});
  }
  for (int c = 0; c < components; ++c) {
    for (int first = 1; first < 64; first = bands.back().Se + 1) {
      const int last = std::min(first + random.between(0, 70), 63);
      bands.push_back({1, {c}, first, last, 0, random.between(0, 3)});
    }
  }
  for (size_t k = 0; k < bands.size(); ++k) {
    if (jpeg_scan_info finer = bands[k]; finer.Al > 0) {
      finer.Ah = finer.Al--;
      bands.push_back(finer);
    }
  }
  return bands;
}

void expect_libjpegs_pixels(bool progressive, int reduction) {
  TemporaryFolder folder;
  Random random(reduction);
  for (int round = 0; round < (is_emulated ? 30 : 200); ++round) {
    SCOPED_TRACE(round);
    const bool color = round % 2 == 0;
    const int width =
        random.between(color ? 32 * reduction : 1, round % 5 == 0 ? 1200 : 100 * reduction);
    const int height = random.between(1, 50);
    const int channels = round % 7 == 0 ? 1 : 3;
    JpegStyle style{round % 3 == 0 ? random.between(95, 100) : random.between(5, 100),
                    random.between(1, 2)};
    style.down = random.between(1, color ? style.across : 2);
    style.restart_interval = random.between(0, 1) * random.between(1, 30);
    style.optimised = random.between(0, 1) == 1;
    style.progressive = progressive;
    if (progressive && random.between(0, 1) == 1) {
      style.scans = any_scans(random, channels);
    }
    const auto path =
        folder.write("a", jpeg_of(any_picture(random, width, height, channels), style));
    Request request{.wanted = color ? Wanted::color : Wanted::gray, .reduction = reduction};
    ASSERT_TRUE(is_fast(path, request));
    request.needed =
        any_part(random, (width + reduction - 1) / reduction, (height + reduction - 1) / reduction);
    request.chunk = random.between(16, 2000);
    ASSERT_TRUE(is_fast(path, request));
  }
}

TEST(FastJpeg, GivesLibjpegsPixels) {
  expect_libjpegs_pixels(false, 1);
}

TEST(FastJpeg, GivesLibjpegsPixelsForAnyProgression) {
  expect_libjpegs_pixels(true, 1);
}

TEST(FastJpeg, ShrinksAsLibjpegDoes) {
  for (const int reduction : {2, 4, 8}) {
    SCOPED_TRACE(reduction);
    expect_libjpegs_pixels(false, reduction);
    expect_libjpegs_pixels(true, reduction);
  }
}

TEST(FastJpeg, DecodesLongScansInLanes) {
  if (widest_isa() != Isa::avx512 || !cpu_has_flags({"avx512vbmi", "avx512_vbmi2"})) {
    GTEST_SKIP() << "skipped: this CPU lacks AVX-512 VBMI2";
  }
  TemporaryFolder folder;
  Random random(7);
  for (int round = 0; round < 24; ++round) {
    SCOPED_TRACE(round);
    const int width = random.between(700, 1100);
    const int height = random.between(500, 700);
    // Blocks that differ in detail, as a photo's do: among equal ones a lane stays out of step.
    Picture picture = random.noise(width, height, round % 4 == 3 ? 1 : 3);
    for (size_t k = 0; k < picture.pixels.size(); ++k) {
      const size_t x = k / picture.channels % width;
      picture.pixels[k] = (picture.pixels[k] >> (2 + x / 24 % 5)) + x / 8;
    }
    const JpegStyle style{random.between(85, 95), round % 3 == 0 ? 1 : 2, round % 3 == 2 ? 2 : 1,
                          round % 5 < 2 ? random.between(60, 300) : 0, round % 2 == 0};
    const auto path = folder.write("a", jpeg_of(picture, style));
    Request request{.wanted = round % 7 < 4 ? Wanted::color : Wanted::gray, .expects_lanes = true};
    request.least_bytes_for_lanes = FastPath::usual_bytes_for_lanes;
    ASSERT_TRUE(is_fast(path, request));
    request.needed = any_part(random, width, height);
    ASSERT_TRUE(is_fast(path, request));
  }
}

TEST(FastJpeg, LeavesWhatIsUnusualToLibjpeg) {
  TemporaryFolder folder;
  const Picture picture = Random(2).noise(70, 40, 3);
  const Request color{.wanted = Wanted::color};
  // libjpeg smooths a progressive picture whose last bits are never sent.
  const JpegStyle unfinished{.scans = {{3, {0, 1, 2}, 0, 0, 0, 0}, {1, {0}, 1, 63, 0, 1}}};
  EXPECT_FALSE(is_fast(folder.write("a", jpeg_of(picture, unfinished))));
  EXPECT_FALSE(is_fast(folder.write("a", jpeg_of(picture, {.across = 4, .down = 1}))));
  EXPECT_FALSE(is_fast(folder.write("a", jpeg_of(picture, {.across = 1, .down = 2})), color));
  EXPECT_FALSE(is_fast(folder.write("a", jpeg_of(Random(3).noise(31, 9, 3), {})), color));

  Bytes file = jpeg_of(picture, {.quality = 100});
  EXPECT_TRUE(is_fast(folder.write("a", file)));
  EXPECT_FALSE(is_fast(folder.write("a", std::span(file).first(file.size() - 2))));
  file.insert(file.end() - 1, 3, 0xff);
  EXPECT_TRUE(is_fast(folder.write("a", file)));
  // With these quantisers the transform overflows.
  const std::array<uint8_t, 2> quantisers = {0xff, 0xdb};
  std::fill_n(std::ranges::search(file, quantisers).begin() + 5, 64, 200);
  EXPECT_FALSE(is_fast(folder.write("a", file)));
}

TEST(FastJpeg, ADamagedFileIsRefusedOrDecodedAsLibjpegDoes) {
  TemporaryFolder folder;
  Random random(4);
  const Picture picture = any_picture(random, 48, 24, 3);
  const std::array files = {jpeg_of(picture, {.restart_interval = 2}), jpeg_of(picture, {}),
                            jpeg_of(picture, {.progressive = true})};
  int taken = 0;
  for (int round = 0; round < (is_emulated ? 300 : 3000); ++round) {
    Bytes changed = files.at(round % files.size());
    changed[random.between(0, static_cast<int>(changed.size()) - 1)] ^= 1 << random.between(0, 7);
    const auto path = folder.write("a", changed);
    try {
      taken += is_fast(path, {.wanted = Wanted::color}) ? 1 : 0;
    } catch (const Error&) {
      const auto decode_fast = [&] {
        MemorySource source(changed);
        ByteReader input(source, ByteReader::image_chunk);
        const auto decoder = open_image(input, Luma::bt601);
        Picture pixels(decoder->header().width, decoder->header().height);
        ImageBuffer workspace;
        if (decoder->decode_fast({pixels.view(), {}, widest_isa(), workspace, 1}) ==
            DecodePath::library) {
          decoder->decode(pixels.view());
        }
      };
      ASSERT_THAT(decode_fast, fails_with(ErrorCode::bad_data, "")) << round;
    }
  }
  EXPECT_GT(taken, 40);
}

TEST(FastPng, GivesLibpngsPixels) {
  TemporaryFolder folder;
  Random random(5);
  constexpr std::array<std::pair<int, int>, 5> kinds = {{{PNG_COLOR_TYPE_GRAY, 1},
                                                         {PNG_COLOR_TYPE_PALETTE, 1},
                                                         {PNG_COLOR_TYPE_GRAY_ALPHA, 2},
                                                         {PNG_COLOR_TYPE_RGB, 3},
                                                         {PNG_COLOR_TYPE_RGBA, 4}}};
  for (int round = 0; round < (is_emulated ? 60 : 400); ++round) {
    SCOPED_TRACE(round);
    const auto [type, channels] = kinds.at(round % kinds.size());
    const int width = random.between(1, round % 3 == 0 ? 12 : 200);
    const int height = random.between(1, 30);
    const auto path =
        folder.write("a", png_of(any_picture(random, width, height, channels), type, random));
    ASSERT_TRUE(is_fast(path));
    ASSERT_TRUE(is_fast(path, {Luma::opencv, Wanted::gray, any_part(random, width, height), 1000}));
  }
}

TEST(FastPng, PredictsAsPaethDefinedForEveryThreeNeighbours) {
  // Under each pair (c, b), the lower row first reaches `a`, and then adds nothing.
  constexpr int width = 2 * 256 * 256;
  constexpr size_t margin = detail::PngUnfilter::margin;
  const auto paeth = [](int a, int b, int c) {
    const auto distance = [&](int to) { return std::abs(a + b - c - to); };
    return std::ranges::min({a, b, c}, {}, distance);
  };
  Bytes memory(margin + size_t{2} * (1 + width) + margin);
  uint8_t* const upper = &memory[margin + 1];
  uint8_t* const lower = upper + width + 1;
  lower[-1] = 4;
  for (int x = 0; x < width; ++x) {
    upper[x] = x % 2 == 0 ? x / 2 % 256 : x / 512;
  }
  for (int a = 0; a < 256; a += is_emulated ? 51 : 1) {
    std::vector<uint32_t> expected(width);
    for (int x = 0; x < width; x += 2) {
      lower[x] = a - (x == 0 ? upper[0] : paeth(expected[x - 1], upper[x], upper[x - 1]));
      expected[x] = a;
      expected[x + 1] = paeth(a, upper[x + 1], upper[x]);
    }
    detail::PngUnfilter bands(width, 1, widest_isa());
    ASSERT_TRUE(bands.unfilter(upper - 1, 2));
    ASSERT_TRUE(std::equal(expected.begin(), expected.end(), bands.row(1),
                           [](uint32_t byte, uint32_t word) { return byte == (word & 0xff); }))
        << a;
  }
}

TEST(FastPng, LeavesAnyChangeInTheImageDataToLibpng) {
  Random random(6);
  const Bytes file = png_of(random.noise(9, 9), PNG_COLOR_TYPE_GRAY, random);
  constexpr size_t first_data = 8 + 25 + 8;
  for (size_t at = first_data; at < file.size() - 12; ++at) {
    Bytes changed = file;
    changed[at] ^= 1;
    MemorySource source(changed);
    ByteReader input(source, ByteReader::image_chunk);
    Picture pixels(9, 9);
    ImageBuffer workspace;
    EXPECT_EQ(
        open_image(input, Luma::bt601)->decode_fast({pixels.view(), {}, widest_isa(), workspace}),
        DecodePath::library);
  }
}

TEST(FastPaths, MatchTheLibrariesOnRealFiles) {
  const std::filesystem::path data = CALOTYPE_SHARED_DATA;
  if (!has_shared_data(data) || is_emulated) {
    GTEST_SKIP() << "skipped: ../shared/data is not there, or the CPU is emulated";
  }
  int taken = 0;
  for (const char* folder : {"formats/pngsuite", "formats/jpeg", "photos/camera", "photos/kodak"}) {
    for (const auto& entry : std::filesystem::directory_iterator(data / folder)) {
      const std::string file = entry.path().filename();
      if (has_image_extension(file) && !file.starts_with('x') && file != "monkey12.jpg") {
        taken += is_fast(entry.path(), {.wanted = Wanted::color}) ? 1 : 0;
        taken += is_fast(entry.path(), {.luma = Luma::opencv}) ? 1 : 0;
      }
    }
  }
  EXPECT_GT(taken, 80);
}

}  // namespace
}  // namespace calotype::test
