#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

// Reads the markers of a JPEG for the fast path. It takes only files that are plainly in order, and
// leaves every other one to libjpeg.
namespace calotype::detail {

/// As the file has it.
struct HuffmanCodes {
  /// How many there are of each length, from 1 to 16. Empty if the file defines no such table.
  std::span<const uint8_t> counts = {};
  std::span<const uint8_t> symbols = {};
};

struct JpegComponent {
  int id = 0;
  /// Blocks in an MCU.
  int across = 1;
  int down = 1;
  /// Row by row.
  std::array<uint16_t, 64> quantisers = {};
};

struct JpegFrame {
  int width = 0;
  int height = 0;
  bool is_progressive = false;
  /// Gray, or Y, Cb and Cr. The chroma has one block in an MCU, and the luma up to two by two.
  std::vector<JpegComponent> components;

  [[nodiscard]] int mcus_across() const { return pieces_of(width, 8 * components[0].across); }
  [[nodiscard]] int mcus_down() const { return pieces_of(height, 8 * components[0].down); }

  static int pieces_of(int whole, int piece) { return (whole + piece - 1) / piece; }
};

struct JpegScan {
  struct Part {
    /// A position among the frame's components.
    int component;
    HuffmanCodes dc;
    HuffmanCodes ac;
  };

  std::vector<Part> parts;
  /// The coefficients that it holds, in zigzag order.
  int first = 0;
  int last = 63;
  /// Its values are multiples of 2 to this power.
  int low_bit = 0;
  /// Whether it adds one bit to earlier values.
  bool refines = false;
  int restart_interval = 0;
};

/// For each place in zigzag order, its place row by row.
inline constexpr auto unzigzag = [] {
  std::array<uint8_t, 64> places{};
  size_t place = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int k = diagonal < 8 ? 0 : diagonal - 7; k <= diagonal && k < 8; ++k) {
      const int row = diagonal % 2 == 1 ? k : diagonal - k;
      places.at(place++) = static_cast<uint8_t>(8 * row + diagonal - row);
    }
  }
  return places;
}();

/// Walks from scan to scan. What it hands out points into the file.
class JpegMarkers {
 public:
  enum class Found { scan, end, oddity };

  explicit JpegMarkers(std::span<const uint8_t> file) : rest_(file) {}

  /// Reads up to the data of the next scan.
  [[nodiscard]] Found next();

  /// These two are known once a scan is found.
  [[nodiscard]] const JpegFrame& frame() const { return frame_; }
  [[nodiscard]] const JpegScan& scan() const { return scan_; }

  /// From the scan's data to the file's end. Drop the data before the next call of next().
  [[nodiscard]] std::span<const uint8_t> rest() const { return rest_; }
  void drop(size_t bytes) { rest_ = rest_.subspan(bytes); }

 private:
  using Bytes = std::span<const uint8_t>;

  bool read_segment(uint8_t marker, Bytes body);
  bool read_frame(Bytes body);
  bool read_quantisers(Bytes body);
  bool read_codes(Bytes body);
  bool read_scan(Bytes body);

  Bytes rest_;
  bool has_started_ = false;
  JpegFrame frame_;
  JpegScan scan_;
  /// Each component's table.
  std::array<uint8_t, 3> quantiser_numbers_ = {};
  /// In zigzag order, of one or two bytes each.
  std::array<Bytes, 4> quantisers_;
  /// Four for DC, and four for AC.
  std::array<HuffmanCodes, 8> codes_;
};

}  // namespace calotype::detail
