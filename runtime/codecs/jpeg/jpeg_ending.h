#pragma once

#include <cstdint>
#include <span>

#include "runtime/base/files/byte_reader.h"

// Looks ahead in a JPEG without decoding it.
namespace calotype::detail {

/// Tells compressed data from the zeros and short fillers that cameras leave before a marker.
bool looks_compressed(std::span<const uint8_t> bytes);

enum class JpegEnding {
  /// A marker, the file's end, zeros or text.
  plain,
  /// Varied bytes that no pixel needed.
  spare_bytes,
  /// Zeros, text or another filler that began inside the picture, and was decoded in place of
  /// missing data.
  filled_in,
  /// Kilobytes more of the same scan: damage has made the picture end early.
  more_scan,
};

/// What follows the last pixel's data, which ends at about `position`. `zeros_are_flat` is whether
/// zeros are how this file codes a flat area.
JpegEnding ending_at(ByteReader& file, uint64_t position, bool zeros_are_flat);

/// Whether the next marker starts a scan, or the tables of one.
bool has_further_scan(ByteReader& file, uint64_t position) noexcept;

/// From `position` up to the end marker.
bool has_more_scans_than(int most, ByteReader& file, uint64_t position) noexcept;

}  // namespace calotype::detail
