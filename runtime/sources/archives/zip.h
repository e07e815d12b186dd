#pragma once

#include "runtime/base/files/byte_source.h"
#include "runtime/sources/archives/member.h"

// Reads a zip's directory, and its members in any order. libarchive does not say where a member
// starts, and so cannot go back to one. It unpacks only the rare methods here.
namespace calotype {

bool is_zip(std::span<const uint8_t> head);

/// Whether it ends in a zip's directory, as a self-extracting program does.
bool ends_as_zip(ByteSource& source);

/// Visits each member, in the directory's order. Throws ErrorCode::bad_data, with the place, unless
/// the directory is whole. Names that are no UTF-8 are read in `encoding`, or stay as they are.
void list_zip(ByteSource& source, MemberVisitor visit, std::string_view encoding);

/// Fills `bytes`, which has the member's size, and checks them. Throws ErrorCode::bad_data.
void read_zip_member(ByteSource& source, const Member& member, std::span<uint8_t> bytes);

/// The first bytes, unchecked. Returns how many it could get.
size_t read_zip_head(ByteSource& source, const Member& member, std::span<uint8_t> bytes);

/// Where the member's packed bytes start.
uint64_t zip_data_offset(ByteSource& source, const Member& member);

}  // namespace calotype
