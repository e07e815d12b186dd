#include "runtime/codecs/jpeg/jpeg_fast_path.h"

#include <algorithm>
#include <optional>

#include "runtime/base/interruption.h"
#include "runtime/codecs/jpeg/jpeg_entropy.h"
#include "runtime/codecs/jpeg/jpeg_progressive.h"
#include "runtime/codecs/jpeg/jpeg_rows.h"

namespace calotype::detail {
namespace {

/// Returns how many of the scan's MCUs it has gone through, or nothing for irregular data.
std::optional<int> decode_needed_rows(const JpegFrame& frame, const BaselineCodes& codes,
                                      ScanCursor& cursor, JpegRows& rows) {
  int next_mcu = 0;
  for (int mcu_row = 0; !rows.has_all_needed_pixels(); ++mcu_row) {
    stop_if_interrupted();
    const McuBlocks blocks = rows.blocks_for(mcu_row);
    const int wanted = blocks[0].first != nullptr || blocks[1].first != nullptr ? rows.mcus() : 0;
    const int first = mcu_row * frame.mcus_across() + rows.first_mcu();
    if (!codes.decode(cursor, first - next_mcu, {})) {
      return std::nullopt;
    }
    for (int done = 0; done < wanted; done += rows.mcus_at_once()) {
      const int count = std::min(wanted - done, rows.mcus_at_once());
      if (!codes.decode(cursor, count, blocks) || !rows.transform(mcu_row, done, count)) {
        return std::nullopt;
      }
    }
    next_mcu = first + wanted;
    rows.write_pixels(mcu_row);
  }
  return next_mcu;
}

bool decode_baseline(JpegMarkers& markers, uint8_t* room, int reduction, const FastPath& fast) {
  const JpegFrame& frame = markers.frame();
  BaselineCodes codes;
  ScanBits bits = unstuff(markers.rest(), room);
  markers.drop(bits.stored_size);
  JpegRows rows(frame, reduction, fast);
  if (bits.ends.empty() || !codes.build(frame, markers.scan(), fast.isa) ||
      markers.next() != JpegMarkers::Found::end) {
    return false;
  }
  std::fill_n(room + (bits.ends.back() - room), ScanCursor::room_after_scan, 0);
  ScanCursor cursor(std::move(bits), markers.scan().restart_interval);
  const std::optional<int> done = decode_needed_rows(frame, codes, cursor, rows);
  if (!done || fast.needed.may_stop_early) {
    return done.has_value();
  }
  return codes.decode(cursor, frame.mcus_across() * frame.mcus_down() - *done, {}) &&
         cursor.is_at_end();
}

bool decode_progressive(JpegMarkers& markers, uint8_t* room, int reduction, const FastPath& fast) {
  ProgressiveScans scans;
  if (!scans.find(markers, room, fast.isa)) {
    return false;
  }
  // By now the frame has every component's quantisers.
  JpegRows rows(markers.frame(), reduction, fast);
  for (int mcu_row = 0; mcu_row < markers.frame().mcus_down(); ++mcu_row) {
    stop_if_interrupted();
    if (!scans.decode_row(mcu_row, rows.blocks_for(mcu_row)) ||
        !rows.transform(mcu_row, 0, rows.mcus())) {
      return false;
    }
    rows.write_pixels(mcu_row);
    if (fast.needed.may_stop_early && rows.has_all_needed_pixels()) {
      return true;
    }
  }
  return scans.is_at_end();
}

}  // namespace

DecodePath decode_jpeg(std::span<const uint8_t> file, int reduction, const FastPath& fast) {
  JpegMarkers markers(file);
  if (markers.next() != JpegMarkers::Found::scan) {
    return DecodePath::library;
  }
  const JpegFrame& frame = markers.frame();
  if (JpegFrame::pieces_of(frame.width, reduction) != fast.pixels.width ||
      JpegFrame::pieces_of(frame.height, reduction) != fast.pixels.height ||
      !JpegRows::can_make(frame, fast)) {
    return DecodePath::library;
  }
  uint8_t* const room = fast.workspace.reserve(markers.rest().size() + ScanCursor::room_after_scan);
  if (frame.is_progressive) {
    return decode_progressive(markers, room, reduction, fast) ? DecodePath::progressive
                                                              : DecodePath::library;
  }
  return decode_baseline(markers, room, reduction, fast) ? DecodePath::baseline
                                                         : DecodePath::library;
}

}  // namespace calotype::detail
