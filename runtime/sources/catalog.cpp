#include "runtime/sources/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/base/files/hash.h"
#include "runtime/base/text.h"

namespace calotype {

const std::vector<std::string>& Catalog::class_names() const {
  static const std::vector<std::string> none;
  return none;
}

std::string Catalog::identity(int64_t position) const {
  // The end is enough, and spares reading a whole dataset.
  const std::unique_ptr<ByteSource> image = open(position);
  std::array<uint8_t, 256> end{};
  image->read_at(image->size() - std::min<uint64_t>(image->size(), end.size()), end);
  return to_hex(hash_of(end) ^ image->size());
}

Subset::Subset(std::shared_ptr<const Catalog> whole, std::span<const int64_t> positions)
    : whole_(std::move(whole)), at_(positions.begin(), positions.end()) {
  for (int64_t& position : at_) {
    position = checked_position(position, whole_->size());
  }
}

int64_t checked_position(int64_t position, int64_t size) {
  if (position < -size || position >= size) {
    throw Error(ErrorCode::out_of_range,
                fmt::format("index {} is out of range for {}", position, counted(size, "image")));
  }
  return position < 0 ? position + size : position;
}

}  // namespace calotype
