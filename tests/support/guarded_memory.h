#pragma once

#include <cstddef>
#include <cstdint>

// Sanitizers do not see into generated code, so pages that fault watch it instead.
namespace calotype::test {

enum class Flush { start, end };

/// Memory between two inaccessible pages, touching one of them.
class GuardedMemory {
 public:
  GuardedMemory(size_t size, Flush flush);
  ~GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  [[nodiscard]] uint8_t* data() const { return data_; }

 private:
  uint8_t* mapping_;
  size_t mapped_size_;
  uint8_t* data_;
};

/// While it lives, the pipelines' own scratch memory is guarded too, and starts as garbage.
class GuardedScratch {
 public:
  explicit GuardedScratch(Flush flush);
  ~GuardedScratch();
  GuardedScratch(const GuardedScratch&) = delete;
  GuardedScratch& operator=(const GuardedScratch&) = delete;
};

}  // namespace calotype::test
