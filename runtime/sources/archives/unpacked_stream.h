#pragma once

#include <memory>

#include "runtime/base/files/byte_source.h"

// Reads a file that is compressed as a whole.
namespace calotype {

/// Of xz and LZMA, which reserve whatever a header asks for. `xz -9` takes 64 MiB.
inline constexpr uint64_t largest_dictionary = 256 << 20;

/// Whether a file that starts so is of gzip, bzip2, xz, Zstandard or LZ4.
bool is_compressed(std::span<const uint8_t> head);

/// The unpacked bytes of `packed`. Their number is not known, so size() is the largest possible.
/// Going back by more than a few hundred kB starts again from the beginning. Throws
/// ErrorCode::bad_data, with the place, for a file that is cut off or fails its checksum.
std::unique_ptr<ByteSource> unpacked_stream(std::unique_ptr<ByteSource> packed);

}  // namespace calotype
