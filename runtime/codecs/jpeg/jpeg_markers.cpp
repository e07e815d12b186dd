#include "runtime/codecs/jpeg/jpeg_markers.h"

#include <algorithm>
#include <numeric>

namespace calotype::detail {
namespace {

enum JpegMarker : uint8_t {
  baseline_frame = 0xc0,
  extended_frame = 0xc1,
  progressive_frame = 0xc2,
  huffman_codes = 0xc4,
  image_start = 0xd8,
  image_end = 0xd9,
  scan_start = 0xda,
  quantiser_tables = 0xdb,
  restart_spacing = 0xdd,
  first_application = 0xe0,
  last_application = 0xef,
  comment = 0xfe,
};

int two_bytes_at(std::span<const uint8_t> bytes, size_t at) {
  return bytes[at] << 8 | bytes[at + 1];
}

}  // namespace

JpegMarkers::Found JpegMarkers::next() {
  bool has_segments = false;
  while (rest_.size() >= 2 && rest_[0] == 0xff) {
    const uint8_t marker = rest_[1];
    if (marker == 0xff || (marker == image_start && !has_started_)) {
      has_started_ |= marker == image_start;
      drop(marker == 0xff ? 1 : 2);
      continue;
    }
    if (marker == image_end) {
      return has_segments ? Found::oddity : Found::end;
    }
    const size_t size = rest_.size() < 4 ? 0 : two_bytes_at(rest_, 2);
    if (size < 2 || size > rest_.size() - 2 || !read_segment(marker, rest_.subspan(4, size - 2))) {
      break;
    }
    has_segments = true;
    drop(2 + size);
    if (marker == scan_start) {
      return Found::scan;
    }
  }
  return Found::oddity;
}

bool JpegMarkers::read_segment(uint8_t marker, Bytes body) {
  const bool is_before_scans = scan_.parts.empty();
  switch (marker) {
    case baseline_frame:
    case extended_frame:
    case progressive_frame:
      frame_.is_progressive = marker == progressive_frame;
      return frame_.components.empty() && read_frame(body);
    case quantiser_tables:
      return is_before_scans && read_quantisers(body);
    case huffman_codes:
      return read_codes(body);
    case restart_spacing:
      scan_.restart_interval = body.size() == 2 ? two_bytes_at(body, 0) : 0;
      return body.size() == 2;
    case scan_start:
      return !frame_.components.empty() && read_scan(body);
    default:
      return is_before_scans &&
             (marker == comment || (marker >= first_application && marker <= last_application));
  }
}

bool JpegMarkers::read_frame(Bytes body) {
  const size_t count = body.size() < 6 ? 0 : body[5];
  if ((count != 1 && count != 3) || body.size() != 6 + 3 * count || body[0] != 8) {
    return false;
  }
  frame_.height = two_bytes_at(body, 1);
  frame_.width = two_bytes_at(body, 3);
  for (size_t c = 0; c < count; ++c) {
    const Bytes fields = body.subspan(6 + 3 * c, 3);
    // A lone component's MCU is one block, whatever its sampling factors say.
    const JpegComponent component{fields[0], count == 1 ? 1 : fields[1] >> 4,
                                  count == 1 ? 1 : fields[1] & 15};
    if (std::min(component.across, component.down) < 1 ||
        std::max(component.across, component.down) > (c == 0 ? 2 : 1) ||
        fields[2] >= quantisers_.size() ||
        std::ranges::count(frame_.components, component.id, &JpegComponent::id) > 0) {
      return false;
    }
    frame_.components.push_back(component);
    quantiser_numbers_.at(c) = fields[2];
  }
  return frame_.width > 0 && frame_.height > 0;
}

bool JpegMarkers::read_quantisers(Bytes body) {
  while (!body.empty()) {
    const size_t size = body[0] < 16 ? 64 : 128;
    if (body[0] >= 32 || body[0] % 16 >= quantisers_.size() || body.size() <= size) {
      return false;
    }
    quantisers_.at(body[0] % 16) = body.subspan(1, size);
    body = body.subspan(1 + size);
  }
  return true;
}

bool JpegMarkers::read_codes(Bytes body) {
  while (body.size() > 16) {
    const Bytes counts = body.subspan(1, 16);
    const size_t size = std::accumulate(counts.begin(), counts.end(), size_t{0});
    if ((body[0] & ~0x13) != 0 || size > std::min<size_t>(body.size() - 17, 256)) {
      return false;
    }
    codes_.at(body[0] / 4 + body[0] % 4) = {counts, body.subspan(17, size)};
    body = body.subspan(17 + size);
  }
  return body.empty();
}

bool JpegMarkers::read_scan(Bytes body) {
  if (body.empty() || body[0] == 0 || body.size() != 4 + size_t{2} * body[0]) {
    return false;
  }
  scan_.parts.clear();
  for (Bytes fields = body.subspan(1); fields.size() > 3; fields = fields.subspan(2)) {
    const auto found = std::ranges::find(frame_.components, fields[0], &JpegComponent::id);
    const auto c = static_cast<int>(found - frame_.components.begin());
    if (found == frame_.components.end() || (fields[1] & ~0x33) != 0 ||
        (!scan_.parts.empty() && c <= scan_.parts.back().component)) {
      return false;
    }
    const Bytes table = quantisers_.at(quantiser_numbers_.at(c));
    if (table.empty()) {
      return false;
    }
    for (size_t k = 0; k < 64; ++k) {
      found->quantisers.at(unzigzag.at(k)) =
          table.size() == 64 ? table[k] : two_bytes_at(table, 2 * k);
    }
    scan_.parts.push_back({c, codes_.at(fields[1] >> 4), codes_.at(4 + fields[1] % 16)});
  }
  const Bytes band = body.last(3);
  scan_.first = band[0];
  scan_.last = band[1];
  scan_.low_bit = band[2] & 15;
  scan_.refines = band[2] >= 16;
  if (!frame_.is_progressive) {
    return scan_.parts.size() == frame_.components.size() && scan_.first == 0 && scan_.last == 63 &&
           band[2] == 0;
  }
  const bool is_band =
      scan_.first == 0 ? scan_.last == 0
                       : scan_.first <= scan_.last && scan_.last < 64 && scan_.parts.size() == 1;
  return is_band && scan_.low_bit <= 13 && (!scan_.refines || band[2] >> 4 == scan_.low_bit + 1);
}

}  // namespace calotype::detail
