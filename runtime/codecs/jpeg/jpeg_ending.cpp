#include "runtime/codecs/jpeg/jpeg_ending.h"

#include <algorithm>
#include <array>
#include <bitset>

namespace calotype::detail {
namespace {

constexpr uint8_t huffman_tables = 0xc4;
constexpr uint8_t end_of_image = 0xd9;
constexpr uint8_t start_of_scan = 0xda;

/// Up to the first marker.
std::span<const uint8_t> before_marker(std::span<const uint8_t> bytes) {
  const auto marker = std::ranges::adjacent_find(bytes, [](uint8_t first, uint8_t second) {
    return first == 0xff && second != 0 && second != 0xff;
  });
  return bytes.first(marker - bytes.begin());
}

bool is_text_or_zero(uint8_t byte) {
  return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t' || byte == 0;
}

}  // namespace

bool looks_compressed(std::span<const uint8_t> bytes) {
  constexpr size_t least_distinct_values = 40;
  std::bitset<256> seen;
  for (const uint8_t byte : bytes) {
    seen.set(byte);
  }
  return seen.count() >= least_distinct_values;
}

JpegEnding ending_at(ByteReader& file, uint64_t position) {
  constexpr size_t looked_back = 32;
  // Well-known datasets have files with some 2,200 spare bytes.
  std::array<uint8_t, looked_back + 2560> buffer{};
  const size_t back = std::min<uint64_t>(position, looked_back);
  const std::span<const uint8_t> around =
      std::span(buffer).first(file.read_at(position - back, buffer));
  const std::span before = around.first(std::min(back, around.size()));
  const std::span after = before_marker(around.subspan(before.size()));
  // libjpeg reads up to 8 bytes ahead. 12 more bytes of compressed data are never all text, though
  // a flat picture's may be zeros.
  const std::span latest = before.last(std::min<size_t>(before.size(), 20));
  const bool ends_in_filler =
      std::ranges::all_of(std::ranges::count(latest, 0) < 8 ? latest : before, is_text_or_zero);
  if (!after.empty() && is_text_or_zero(after[0]) && ends_in_filler) {
    return JpegEnding::filled_in;
  }
  // Only a scan's own data goes on that long with every 0xff stuffed.
  const bool is_long =
      after.size() >= std::clamp<uint64_t>(position / 16, 1024, buffer.size() - looked_back);
  if (is_long && std::ranges::count(after, 0xff) > 1) {
    return JpegEnding::more_scan;
  }
  return looks_compressed(after) && !std::ranges::all_of(after, is_text_or_zero)
             ? JpegEnding::spare_bytes
             : JpegEnding::plain;
}

bool has_further_scan(ByteReader& file, uint64_t position) noexcept {
  std::array<uint8_t, 1024> buffer{};
  const std::span<const uint8_t> next = std::span(buffer).first(file.read_at(position, buffer));
  const size_t at = before_marker(next).size();
  return at < next.size() &&
         (next[at + 1] == start_of_scan ||
          (next[at + 1] == huffman_tables && has_more_scans_than(0, file, position + at)));
}

bool has_more_scans_than(int most, ByteReader& file, uint64_t position) noexcept {
  std::array<uint8_t, 16 << 10> buffer{};
  uint8_t previous = 0;
  for (size_t count = 0; (count = file.read_at(position, buffer)) > 0; position += count) {
    for (const uint8_t byte : std::span(buffer).first(count)) {
      if (previous == 0xff && (byte == end_of_image || (byte == start_of_scan && --most < 0))) {
        return most < 0;
      }
      previous = byte;
    }
  }
  return false;
}

}  // namespace calotype::detail
