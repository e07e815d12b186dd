#pragma once

#include <span>
#include <vector>

#include "runtime/codecs/fast_path.h"
#include "runtime/codecs/jpeg/jpeg_tables.h"

// The fast path through a baseline JPEG.
namespace calotype::detail {

/// An 8-bit Huffman-coded JPEG with one scan, as libjpeg read its header.
struct BaselineJpeg {
  struct Component {
    /// Blocks in an MCU.
    int across;
    int down;
    /// 64, row by row.
    std::span<const uint16_t> quantisers;
    HuffmanCodes dc;
    HuffmanCodes ac;
  };

  /// Gray, or Y, Cb and Cr.
  std::vector<Component> components;
  int restart_interval = 0;
  /// To the file's end.
  std::span<const uint8_t> scan;
};

/// Gives the luma for one channel, and RGB for three. False if the file is for libjpeg.
bool decode_baseline_jpeg(const BaselineJpeg& jpeg, const FastPath& fast);

}  // namespace calotype::detail
