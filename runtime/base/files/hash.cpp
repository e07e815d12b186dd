#include "runtime/base/files/hash.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <charconv>
#include <new>

namespace calotype {

uint64_t hash_of(std::span<const uint8_t> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

Hasher::Hasher() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) {
    throw std::bad_alloc();
  }
  reset();
}

void Hasher::reset() {
  XXH3_64bits_reset(state_.get());
}

void Hasher::add(std::span<const uint8_t> bytes) noexcept {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

uint64_t Hasher::value() const {
  return XXH3_64bits_digest(state_.get());
}

std::string to_hex(uint64_t hash) {
  return fmt::format("{:016x}", hash);
}

uint64_t from_hex(const std::string& digits) {
  uint64_t hash = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), hash, 16);
  return hash;
}

}  // namespace calotype
