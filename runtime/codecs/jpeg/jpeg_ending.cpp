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

bool is_text(uint8_t byte) {
  return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t';
}

std::bitset<256> values_in(std::span<const uint8_t> bytes) {
  std::bitset<256> seen;
  for (const uint8_t byte : bytes) {
    seen.set(byte);
  }
  return seen;
}

/// Whether `before` is more of the filler that `after` starts with.
bool continues_filler(std::span<const uint8_t> before, std::span<const uint8_t> after) {
  after = after.first(std::min<size_t>(after.size(), 512));
  const std::bitset<256> alphabet = values_in(after);
  // libjpeg reads up to 8 bytes ahead, and 12 more bytes of compressed data are more varied.
  const std::span latest = before.last(std::min<size_t>(before.size(), 20));
  if (!after.empty() && std::ranges::all_of(after, is_text)) {
    return std::ranges::all_of(latest, is_text);
  }
  return alphabet.count() <= 96 &&
         (values_in(values_in(latest).count() > 2 ? latest : before) & ~alphabet).none();
}

size_t stuffed_bytes_in(std::span<const uint8_t> bytes) {
  size_t count = 0;
  for (size_t k = 1; k < bytes.size(); ++k) {
    count += bytes[k - 1] == 0xff && bytes[k] == 0 ? 1 : 0;
  }
  return count;
}

}  // namespace

bool looks_compressed(std::span<const uint8_t> bytes) {
  constexpr size_t least_distinct_values = 40;
  return values_in(bytes).count() >= least_distinct_values;
}

JpegEnding ending_at(ByteReader& file, uint64_t position, bool zeros_are_flat) {
  constexpr size_t looked_back = 32;
  // Well-known datasets have files with some 2,200 spare bytes.
  std::array<uint8_t, looked_back + 2560> buffer{};
  const size_t back = std::min<uint64_t>(position, looked_back);
  const std::span<const uint8_t> around =
      std::span(buffer).first(file.read_at(position - back, buffer));
  const std::span before = around.first(std::min(back, around.size()));
  const std::span rest = around.subspan(before.size());
  const std::span unmarked = before_marker(rest);
  const auto end = std::ranges::adjacent_find(
      rest, [](uint8_t first, uint8_t second) { return first == 0xff && second == end_of_image; });
  const bool is_flat = zeros_are_flat && end != rest.end() && values_in(before) == 1;
  if (!is_flat && continues_filler(before, unmarked)) {
    return JpegEnding::filled_in;
  }
  // Only a scan's own data goes on that long with every 0xff stuffed.
  if (unmarked.size() >= std::clamp<uint64_t>(position / 16, 1024, buffer.size() - looked_back) &&
      stuffed_bytes_in(unmarked) > 1) {
    return JpegEnding::more_scan;
  }
  const std::span spare = end == rest.end() ? unmarked : rest.first(end - rest.begin());
  const bool is_plain =
      std::ranges::all_of(spare, [](uint8_t byte) { return byte == 0 || is_text(byte); });
  return looks_compressed(spare) && !is_plain ? JpegEnding::spare_bytes : JpegEnding::plain;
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
