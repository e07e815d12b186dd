#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/base/function_ref.h"

// What the readers of tar and zip find.
namespace calotype {

/// A compressed member is unpacked in memory, so a larger one is refused.
inline constexpr uint64_t largest_packed_member = 256 << 20;
inline constexpr size_t longest_member_name = 4096;
inline constexpr size_t most_members = 50'000'000;

/// Where a member's bytes are.
struct Member {
  enum class Packing : uint8_t {
    /// A range of the file.
    plain,
    /// A range of a compressed tar, once that is unpacked.
    streamed,
    /// For a zip, `offset` is that of the member's header.
    zip_stored,
    zip_deflated,
    zip_deflated64,
    zip_other,
  };

  uint64_t offset = 0;
  uint32_t size = 0;
  /// These two are a zip's.
  uint32_t packed_size = 0;
  uint32_t crc = 0;
  Packing packing = Packing::plain;
};

/// A member as it is listed. The names last only for the visit.
struct ListedMember {
  enum class Kind : uint8_t { file, folder, hard_link, symbolic_link, other };

  std::string_view name;
  Kind kind = Kind::file;
  Member place = {};
  /// Unlike the place's, it may be past 4 GiB.
  uint64_t size = 0;
  /// Why it cannot be read; usually empty.
  std::string_view problem = {};
  /// For a tar's link. A zip's link has its target as its bytes.
  std::string_view target = {};
};

using MemberVisitor = FunctionRef<void(const ListedMember&)>;

}  // namespace calotype
