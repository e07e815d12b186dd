#include "runtime/codecs/jpeg/jpeg_spares.h"

#include <array>
#include <atomic>
#include <memory>
#include <new>

#include "calotype/core/thread_pool.h"

namespace calotype::detail {
namespace {

/// There is no lock, which a fork could leave held.
constinit std::array<std::atomic<jpeg_decompress_struct*>, max_threads> spare_codecs{};
constinit std::atomic<decltype(jpeg_memory_mgr::alloc_small)> libjpegs_alloc = nullptr;

/// libjpeg would keep a file's tables for a later file that lacks its own.
void* alloc_for_this_file(j_common_ptr codec, int /*pool*/, size_t bytes) {
  return libjpegs_alloc.load()(codec, JPOOL_IMAGE, bytes);
}

}  // namespace

void open_decompressor(jpeg_decompress_struct& codec) {
  for (std::atomic<jpeg_decompress_struct*>& slot : spare_codecs) {
    const std::unique_ptr<jpeg_decompress_struct> spare(
        slot.load(std::memory_order_relaxed) == nullptr ? nullptr : slot.exchange(nullptr));
    if (spare) {
      // Only what jpeg_create_decompress() fills in, so that nothing else of the last file is left.
      codec.mem = spare->mem;
      codec.marker = spare->marker;
      codec.inputctl = spare->inputctl;
      codec.master = spare->master;
      codec.global_state = spare->global_state;
      codec.is_decompressor = TRUE;
      codec.data_precision = BITS_IN_JSAMPLE;
      return;
    }
  }
  jpeg_create_decompress(&codec);
  libjpegs_alloc = codec.mem->alloc_small;
  codec.mem->alloc_small = alloc_for_this_file;
}

void close_decompressor(jpeg_decompress_struct& codec) {
  if (codec.mem != nullptr && codec.mem->alloc_small == alloc_for_this_file) {
    jpeg_abort_decompress(&codec);
    auto* const spare = new (std::nothrow) jpeg_decompress_struct(codec);
    for (std::atomic<jpeg_decompress_struct*>& slot : spare_codecs) {
      if (jpeg_decompress_struct* none = nullptr;
          spare != nullptr && slot.compare_exchange_strong(none, spare)) {
        return;
      }
    }
    delete spare;
  }
  jpeg_destroy_decompress(&codec);
}

}  // namespace calotype::detail
