#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "runtime/execute/remarks.h"
#include "runtime/execute/workspace.h"
#include "runtime/sources/catalog.h"

namespace calotype {

/// A picture after decoding, and after the leading transforms that draw nothing.
struct KeptPicture {
  Pixels pixels;
  /// As the transforms see it. A gray picture is kept as one.
  int channels = 1;
  /// Upright, before those transforms.
  Size size = {};
  Origin origin = {};
  Remarks remarks = 0;
  /// Of its file's version.
  uint64_t stamp = 0;
};

/// Numbered pictures, in memory that forked processes share. It fills once and never evicts, since
/// in shuffled epochs that hits as often as any rule can. It takes no lock, so a process may die at
/// any point.
class PictureCache {
 public:
  /// Memory is taken only as it fills. A budget of 0 keeps nothing.
  PictureCache(int64_t pictures, int64_t budget);
  ~PictureCache();
  PictureCache(const PictureCache&) = delete;
  PictureCache& operator=(const PictureCache&) = delete;

  /// Lowers the budget to one share of so many.
  void share_among(int ranks) { limit_ = std::ssize(memory_) / ranks; }

  [[nodiscard]] bool is_on() const { return !memory_.empty(); }
  [[nodiscard]] bool has_room_for(int64_t pixel_bytes) const;
  /// A copy of `like` with dense pixels to fill, or null if there is no room.
  [[nodiscard]] KeptPicture* reserve(const KeptPicture& like);
  /// Takes what reserve() gave, or null to forget the picture.
  void put(int64_t number, const KeptPicture* picture);
  /// Null if it is not there. A picture lasts as long as the cache.
  [[nodiscard]] const KeptPicture* find(int64_t number) const;

  /// Among the numbers below `end`.
  [[nodiscard]] int64_t count(int64_t end) const;
  [[nodiscard]] int64_t bytes() const { return is_on() ? used().load() : 0; }

 private:
  /// The memory starts with the bytes in use, and then has the offset of each picture.
  [[nodiscard]] std::atomic_ref<int64_t> word(int64_t k) const;
  [[nodiscard]] std::atomic_ref<int64_t> used() const { return word(0); }

  std::span<uint8_t> memory_;
  std::atomic<int64_t> limit_ = 0;
};

}  // namespace calotype
