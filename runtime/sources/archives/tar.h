#pragma once

#include "runtime/base/files/byte_source.h"
#include "runtime/sources/archives/member.h"

// Lists a tar, with libarchive.
namespace calotype {

/// Whether a file starts with a tar's header.
bool is_tar(std::span<const uint8_t> head);

/// Visits each member of the tar that lies from `begin` up to `end` in `source`, in order. The
/// visitor may read the member from `source`. Throws ErrorCode::bad_data, with the place, unless
/// the tar is whole.
void list_tar(ByteSource& source, uint64_t begin, uint64_t end, MemberVisitor visit);

}  // namespace calotype
