#include "runtime/codecs/jpeg/jpeg_bits.h"

#include <algorithm>

namespace calotype::detail {

ScanBits unstuff(std::span<const uint8_t> stored, uint8_t* to) {
  constexpr uint8_t first_restart = 0xd0;
  ScanBits bits{to};
  for (std::span<const uint8_t> rest = stored; rest.size() >= 2;) {
    const auto* mark = static_cast<const uint8_t*>(std::memchr(rest.data(), 0xff, rest.size() - 1));
    if (mark == nullptr) {
      break;
    }
    to = std::copy(rest.data(), mark, to);
    rest = rest.subspan(mark + 2 - rest.data());
    if (mark[1] == 0) {
      *to++ = 0xff;
      continue;
    }
    // Any number of 0xff may lead up to a marker.
    for (; mark[1] == 0xff && !rest.empty(); ++mark) {
      rest = rest.subspan(1);
    }
    const bool in_turn = mark[1] == first_restart + bits.ends.size() % 8;
    bits.ends.push_back(to);
    if (!in_turn) {
      bits.stored_size = mark - stored.data();
      return bits;
    }
  }
  return {};
}

bool ScanCursor::pass_over(int mcus, size_t bit) {
  if (bit > size_t{8} * (bits_.ends[interval_] - bits_.start)) {
    return false;
  }
  mcus_to_restart_ -= mcus - 1;
  reader = BitReader(bits_.start + bit / 8);
  reader.refill();
  reader.drop(bit % 8);
  return true;
}

bool ScanCursor::restart() {
  if (reader.end() != bits_.ends[interval_] || interval_ + 1 == bits_.ends.size()) {
    return false;
  }
  reader = BitReader(bits_.ends[interval_++]);
  mcus_to_restart_ = interval_mcus_ - 1;
  last_dc = {};
  empty_blocks = 0;
  return true;
}

}  // namespace calotype::detail
