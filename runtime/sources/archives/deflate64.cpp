#include "runtime/sources/archives/deflate64.h"

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/base/files/byte_reader.h"
#include "runtime/base/interruption.h"

// It is RFC 1951's Deflate, with two more distance codes, and 16 extra bits for the last length.
namespace calotype {
namespace {

constexpr unsigned longest_code = 15;
constexpr unsigned end_of_block = 256;
constexpr unsigned last_length_symbol = 285;

struct DamagedDeflate : std::exception {};

void need_in_deflate(bool holds) {
  if (!holds) {
    throw DamagedDeflate();
  }
}

class DeflateBits {
 public:
  explicit DeflateBits(ByteReader& reader) : reader_(reader) {}

  /// At least 16 bits, of which those past the end are zeros.
  uint64_t peek() {
    while (count_ < 16 && (!chunk_.empty() || !(chunk_ = reader_.next()).empty())) {
      for (; count_ <= 56 && !chunk_.empty(); count_ += 8, chunk_ = chunk_.subspan(1)) {
        bits_ |= uint64_t{chunk_[0]} << count_;
      }
    }
    return bits_;
  }

  unsigned take(unsigned count) {
    const auto value = static_cast<unsigned>(peek() & ((1U << count) - 1));
    need_in_deflate(count <= count_);
    bits_ >>= count;
    count_ -= count;
    return value;
  }

  void go_to_next_byte() { take(count_ % 8); }

 private:
  ByteReader& reader_;
  std::span<const uint8_t> chunk_;
  uint64_t bits_ = 0;
  unsigned count_ = 0;
};

class DeflateCode {
 public:
  /// From each symbol's length in bits, which is 0 for one that has no code.
  explicit DeflateCode(std::span<const uint8_t> lengths) {
    const unsigned longest = std::ranges::max(lengths);
    table_.resize(size_t{1} << longest);
    for (unsigned length = 1, code = 0; length <= longest; ++length, code *= 2) {
      const ptrdiff_t half = ptrdiff_t{1} << (length - 1);
      std::copy_n(table_.begin(), half, table_.begin() + half);
      for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
        if (lengths[symbol] == length) {
          need_in_deflate(code < 1U << length);
          table_[reversed(code++, length)] = symbol << 4 | length;
        }
      }
    }
  }

  unsigned read(DeflateBits& bits) const {
    const unsigned entry = table_[bits.peek() & (table_.size() - 1)];
    need_in_deflate(entry != 0);
    bits.take(entry & longest_code);
    return entry >> 4;
  }

 private:
  static unsigned reversed(unsigned code, unsigned length) {
    unsigned result = 0;
    for (; length > 0; --length, code >>= 1) {
      result = result << 1 | (code & 1);
    }
    return result;
  }

  /// The symbol and its length, by the next bits.
  std::vector<uint16_t> table_;
};

class Inflater64 {
 public:
  Inflater64(ByteReader& reader, std::span<uint8_t> bytes) : bits_(reader), bytes_(bytes) {}

  void run() {
    for (bool is_last = false; !is_last && room() > 0; stop_if_interrupted()) {
      is_last = bits_.take(1) != 0;
      const unsigned kind = bits_.take(2);
      need_in_deflate(kind < 3);
      if (kind == 0) {
        stored_block();
      } else {
        kind == 1 ? fixed_block() : dynamic_block();
      }
    }
  }

  [[nodiscard]] size_t done() const { return done_; }

 private:
  [[nodiscard]] size_t room() const { return bytes_.size() - done_; }

  void stored_block() {
    bits_.go_to_next_byte();
    const unsigned size = bits_.take(16);
    need_in_deflate((size ^ bits_.take(16)) == UINT16_MAX);
    for (const size_t end = done_ + std::min<size_t>(size, room()); done_ < end; ++done_) {
      bytes_[done_] = bits_.take(8);
    }
  }

  void fixed_block() {
    static const DeflateCode literals = [] {
      std::vector<uint8_t> lengths(288, 8);
      std::fill(&lengths[144], &lengths[256], 9);
      std::fill(&lengths[256], &lengths[280], 7);
      return DeflateCode(lengths);
    }();
    static const DeflateCode distances(std::vector<uint8_t>(32, 5));
    coded_block(literals, distances);
  }

  void dynamic_block() {
    constexpr auto order =
        std::to_array<uint8_t>({16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15});
    const size_t literals = 257 + bits_.take(5);
    const size_t count = literals + 1 + bits_.take(5);
    std::array<uint8_t, order.size()> short_lengths{};
    for (const uint8_t symbol : std::span(order).first(4 + bits_.take(4))) {
      short_lengths[symbol] = bits_.take(3);
    }
    const DeflateCode length_code(short_lengths);
    std::vector<uint8_t> lengths;
    while (lengths.size() < count) {
      const unsigned symbol = length_code.read(bits_);
      if (symbol <= longest_code) {
        lengths.push_back(symbol);
      } else if (symbol == 16) {
        need_in_deflate(!lengths.empty());
        const uint8_t previous = lengths.back();
        lengths.resize(lengths.size() + 3 + bits_.take(2), previous);
      } else {
        lengths.resize(lengths.size() + (symbol == 17 ? 3 + bits_.take(3) : 11 + bits_.take(7)));
      }
    }
    need_in_deflate(lengths.size() == count);
    coded_block(DeflateCode(std::span(lengths).first(literals)),
                DeflateCode(std::span(lengths).subspan(literals)));
  }

  /// After the first two groups of 2^`group_bits` symbols, each group has one more extra bit.
  size_t number_for(unsigned symbol, unsigned group_bits) {
    const unsigned extra = std::max(symbol >> group_bits, 1U) - 1;
    return ((symbol - (extra << group_bits)) << extra) + bits_.take(extra);
  }

  void coded_block(const DeflateCode& literals, const DeflateCode& distances) {
    for (unsigned symbol = 0; room() > 0 && (symbol = literals.read(bits_)) != end_of_block;) {
      if (symbol < end_of_block) {
        bytes_[done_++] = symbol;
        continue;
      }
      need_in_deflate(symbol <= last_length_symbol);
      const size_t length =
          3 + (symbol == last_length_symbol ? bits_.take(16) : number_for(symbol - 257, 2));
      const size_t distance = 1 + number_for(distances.read(bits_), 1);
      need_in_deflate(distance <= done_);
      for (const size_t end = done_ + std::min(length, room()); done_ < end; ++done_) {
        bytes_[done_] = bytes_[done_ - distance];
      }
    }
  }

  DeflateBits bits_;
  std::span<uint8_t> bytes_;
  size_t done_ = 0;
};

}  // namespace

size_t inflate64(ByteSource& packed, std::span<uint8_t> bytes) {
  ByteReader reader(packed, std::clamp<size_t>(bytes.size(), 1024, 64 << 10));
  Inflater64 inflater(reader, bytes);
  try {
    inflater.run();
  } catch (const DamagedDeflate&) {
    reader.check();
  }
  return inflater.done();
}

}  // namespace calotype
