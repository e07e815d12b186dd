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
std::optional<int> decode_needed_rows(const JpegFrame& frame, BaselineCodes& codes,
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

DecodePath decode_baseline(JpegMarkers& markers, int reduction, const FastPath& fast) {
  const JpegFrame& frame = markers.frame();
  const int restart_interval = markers.scan().restart_interval;
  const size_t scan_room = markers.rest().size() + ScanCursor::room_after_scan;
  const bool may_guess = GuessedMcus::pay_off(markers.rest().size(), restart_interval, fast);
  uint8_t* const room =
      fast.workspace.reserve(scan_room + (may_guess ? GuessedMcus::room_bytes : 0));
  BaselineCodes codes;
  ScanBits bits = unstuff(markers.rest(), room);
  markers.drop(bits.stored_size);
  JpegRows rows(frame, reduction, fast);
  if (bits.ends.empty() || !codes.build(frame, markers.scan(), fast.isa) ||
      markers.next() != JpegMarkers::Found::end) {
    return DecodePath::library;
  }
  const size_t bytes = bits.ends.back() - room;
  std::fill_n(room + bytes, ScanCursor::room_after_scan, 0);
  const size_t wanted_bytes = fast.needed.may_stop_early
                                  ? bytes * (rows.last_needed_row() + 1) / fast.pixels.height
                                  : bytes;
  if (GuessedMcus::pay_off(wanted_bytes, restart_interval, fast)) {
    codes.guess_ahead(frame, wanted_bytes, room + scan_room);
  }
  ScanCursor cursor(std::move(bits), restart_interval);
  const std::optional<int> done = decode_needed_rows(frame, codes, cursor, rows);
  const int mcus = frame.mcus_across() * frame.mcus_down();
  if (!done || !(fast.needed.may_stop_early ||
                 (codes.decode(cursor, mcus - *done, {}) && cursor.is_at_end()))) {
    return DecodePath::library;
  }
  return 2 * codes.mcus_from_lanes() > mcus ? DecodePath::baseline_lanes : DecodePath::baseline;
}

bool decode_progressive(JpegMarkers& markers, int reduction, const FastPath& fast) {
  uint8_t* const room = fast.workspace.reserve(markers.rest().size() + ScanCursor::room_after_scan);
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
  if (!frame.is_progressive) {
    return decode_baseline(markers, reduction, fast);
  }
  return decode_progressive(markers, reduction, fast) ? DecodePath::progressive
                                                      : DecodePath::library;
}

}  // namespace calotype::detail
