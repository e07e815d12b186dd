#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct XXH3_state_s;

// Hashes files and rows.
namespace calotype {

/// XXH3 with 64 bits. Stored indexes hold these values, so the function never changes.
uint64_t hash_of(std::span<const uint8_t> bytes);

template <typename Word, size_t extent>
uint64_t hash_of_words(std::span<Word, extent> words) {
  static_assert(std::endian::native == std::endian::little, "stored hashes are of such words");
  return hash_of({reinterpret_cast<const uint8_t*>(words.data()), words.size_bytes()});
}

/// The same hash, a piece at a time.
class Hasher {
 public:
  Hasher();
  void reset();
  void add(std::span<const uint8_t> bytes) noexcept;
  [[nodiscard]] uint64_t value() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

/// Sixteen hexadecimal digits.
std::string to_hex(uint64_t hash);
/// 0 for anything else.
uint64_t from_hex(const std::string& digits);

}  // namespace calotype
