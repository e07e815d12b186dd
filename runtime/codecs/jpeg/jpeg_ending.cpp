#include "runtime/codecs/jpeg/jpeg_ending.h"

#include <algorithm>
#include <array>
#include <bitset>

namespace calotype::detail {
namespace {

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
  // libjpeg reads up to 8 bytes ahead, and 24 more bytes of compressed data are never all text.
  constexpr size_t looked_back = 32;
  // Webcams leave up to about half as many spare bytes.
  std::array<uint8_t, looked_back + 4096> buffer{};
  const size_t back = std::min<uint64_t>(position, looked_back);
  const std::span<const uint8_t> around =
      std::span(buffer).first(file.read_at(position - back, buffer));
  const std::span before = around.first(std::min(back, around.size()));
  std::span after = around.subspan(before.size());
  const auto marker = std::ranges::adjacent_find(
      after, [](uint8_t first, uint8_t second) { return first == 0xff && second != 0; });
  after = after.first(marker - after.begin());
  if (!after.empty() && is_text_or_zero(after[0]) && std::ranges::all_of(before, is_text_or_zero)) {
    return JpegEnding::filled_in;
  }
  // Only a scan's own data goes on that long with every 0xff stuffed.
  if (before.size() + after.size() == buffer.size() && std::ranges::count(after, 0xff) > 1) {
    return JpegEnding::more_scan;
  }
  return looks_compressed(after) && !std::ranges::all_of(after, is_text_or_zero)
             ? JpegEnding::spare_bytes
             : JpegEnding::plain;
}

bool has_more_scans_than(int most, ByteReader& file, uint64_t position) noexcept {
  constexpr uint8_t end_of_image = 0xd9;
  constexpr uint8_t start_of_scan = 0xda;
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
