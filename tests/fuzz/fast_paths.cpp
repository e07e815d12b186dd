// The fast paths against their libraries.

#include <zlib.h>

#include <algorithm>
#include <optional>

#include "runtime/base/files/hash.h"
#include "runtime/codecs/decoder.h"
#include "runtime/compute/dispatch/variants.h"
#include "tests/fuzz/fuzz.h"

namespace calotype::fuzz {
namespace {

struct Decoded {
  /// Nothing if the fast path gave up, or the library refused.
  std::optional<std::vector<uint8_t>> fast;
  std::optional<std::vector<uint8_t>> library;
};

/// The input's hash decides what is asked for, and which pixels are needed; the rest are zeroed.
Decoded decode_both_ways(std::string_view input) {
  const uint64_t choice = hash_of(bytes_of(input));
  MemorySource source(bytes_of(input));
  ByteReader file(source, choice % 2 == 0 ? 100 : ByteReader::header_chunk);
  const std::unique_ptr<Decoder> decoder = open_image(file, static_cast<Luma>((choice >> 8) % 3),
                                                      static_cast<Wanted>((choice >> 16) % 2));
  const auto& header = decoder->header();
  if (int64_t{header.width} * header.height > 1 << 16 || decoder->fast_path_bytes() == 0) {
    return {};
  }
  const int wanted_reduction = 1 << std::max(static_cast<int>((choice >> 4) % 8) - 4, 0);
  const int reduction = decoder->reduce(wanted_reduction) ? wanted_reduction : 1;
  const int width = (header.width + reduction - 1) / reduction;
  const int height = (header.height + reduction - 1) / reduction;
  NeededPixels needed;
  if ((choice >> 20) % 4 == 0) {
    needed.left = static_cast<int>((choice >> 24) % width);
    needed.right = needed.left + 1 + static_cast<int>((choice >> 40) % (width - needed.left));
    for (int y = 0; y < height; ++y) {
      needed.rows.push_back((choice >> y % 61) % 4 == 0);
    }
  }
  const int channels = header.decoded_channels;
  const auto decode = [&](const auto& into) -> std::optional<std::vector<uint8_t>> {
    std::vector<uint8_t> pixels(size_t{1} * width * height * channels);
    const MutableImageView view{pixels.data(), width, height, channels};
    if (!into(view)) {
      return std::nullopt;
    }
    for (int y = 0; y < view.height; ++y) {
      const ptrdiff_t left = needed.has_row(y) ? needed.left : view.width;
      const ptrdiff_t right = std::min(needed.right, view.width);
      std::fill_n(view.row(y), left * channels, 0);
      std::fill_n(view.row(y) + right * channels, (view.width - right) * channels, 0);
    }
    return pixels;
  };
  const auto isa = static_cast<Isa>((choice >> 56) % (static_cast<int>(widest_isa()) + 1));
  ImageBuffer workspace;
  Decoded decoded;
  // With 1, the lanes take even these short files.
  decoded.fast = decode([&](auto view) {
    return decoder->decode_fast({view, needed, isa, workspace, 1}) != DecodePath::library;
  });
  // The fast path leaves the library's state as it was.
  decoded.library = decode([&](auto view) {
    try {
      decoder->decode(view);
      return true;
    } catch (const Error& error) {
      require(error.code() == ErrorCode::bad_data);
      return false;
    }
  });
  return decoded;
}

std::string big_endian(uint32_t number) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) {
    bytes += static_cast<char>(number >> shift);
  }
  return bytes;
}

std::string chunk(const std::string& name_and_data) {
  const auto bytes = bytes_of(name_and_data);
  return big_endian(bytes.size() - 4) + name_and_data +
         big_endian(crc32(0, bytes.data(), bytes.size()));
}

/// With right checksums on its chunks, which a fuzzer would never hit on.
std::string with_checksums(std::string_view input) {
  std::string file(input.substr(0, 8));
  input.remove_prefix(file.size());
  while (input.size() >= 12) {
    const auto bytes = bytes_of(input);
    const size_t size = std::min<size_t>(bytes[2] << 8 | bytes[3], input.size() - 12);
    file += chunk(std::string(input.substr(4, 4 + size)));
    input.remove_prefix(12 + size);
  }
  return file;
}

/// A sound file, whose width, colour type, palette and filtered rows are the input.
std::string as_rows(std::string_view input) {
  constexpr std::array<std::pair<char, size_t>, 5> kinds = {
      {{0, 1}, {2, 3}, {3, 1}, {4, 2}, {6, 4}}};
  const auto [type, pixel_bytes] = kinds.at(bytes_of(input).back() % kinds.size());
  const size_t width = 1 + bytes_of(input)[input.size() - 2] % 90;
  const size_t row_bytes = 1 + width * pixel_bytes;
  std::string rows(input.substr(0, input.size() / row_bytes * row_bytes));
  for (size_t at = 0; at < rows.size(); at += row_bytes) {
    rows[at] = static_cast<char>(rows[at] == 5 ? 5 : bytes_of(rows)[at] % 5);
  }
  uLongf size = compressBound(rows.size());
  std::string stream(size, 0);
  compress2(reinterpret_cast<uint8_t*>(stream.data()), &size, bytes_of(rows).data(), rows.size(),
            0);
  return "\x89PNG\r\n\x1a\n" +
         chunk("IHDR" + big_endian(width) + big_endian(rows.size() / row_bytes) +
               std::string{8, type, 0, 0, 0}) +
         chunk("PLTE" + std::string(input.substr(0, std::min<size_t>(input.size() / 6, 256) * 3))) +
         chunk("IDAT" + stream.substr(0, size)) + chunk("IEND");
}

}  // namespace

void jpeg(std::string_view input) {
  const auto [fast, library] = decode_both_ways(input);
  require(!fast || fast == library);
}

void png(std::string_view input) {
  if (input.size() < 8) {
    return;
  }
  const bool is_file = input.starts_with("\x89PNG");
  const auto [fast, library] = decode_both_ways(is_file ? with_checksums(input) : as_rows(input));
  // zlib refuses a few streams that are sound but for a rule, such as a window declared too small.
  require(!fast || fast == library || (is_file && !library));
}

}  // namespace calotype::fuzz
