#include "runtime/codecs/jpeg/jpeg_bits.h"

#include <algorithm>

namespace calotype::detail {

std::optional<std::vector<const uint8_t*>> unstuff(std::span<const uint8_t> scan, uint8_t* to) {
  constexpr uint8_t first_restart = 0xd0;
  constexpr uint8_t end_of_image = 0xd9;
  std::vector<const uint8_t*> ends;
  while (scan.size() >= 2) {
    const auto* mark = static_cast<const uint8_t*>(std::memchr(scan.data(), 0xff, scan.size() - 1));
    if (mark == nullptr) {
      break;
    }
    to = std::copy(scan.data(), mark, to);
    scan = scan.subspan(mark + 2 - scan.data());
    if (mark[1] == 0) {
      *to++ = 0xff;
      continue;
    }
    // Any number of 0xff may lead up to a marker.
    for (; mark[1] == 0xff && !scan.empty(); ++mark) {
      scan = scan.subspan(1);
    }
    const bool in_turn = mark[1] == first_restart + ends.size() % 8;
    ends.push_back(to);
    if (!in_turn) {
      return mark[1] == end_of_image ? std::optional(std::move(ends)) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace calotype::detail
