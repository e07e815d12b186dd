#pragma once

#include "runtime/codecs/jpeg/jpeg_errors.h"

// Keeps libjpeg's decompressors for further files. Making one calls getenv(), which can crash while
// another thread sets a variable, as training programs do while a loader works ahead.
namespace calotype::detail {

/// As jpeg_create_decompress(), which it may call, so errors must be trapped. `codec` is zeroed,
/// but for `err` and `client_data`.
void open_decompressor(jpeg_decompress_struct& codec);

/// As jpeg_destroy_decompress().
void close_decompressor(jpeg_decompress_struct& codec);

}  // namespace calotype::detail
