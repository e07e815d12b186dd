// Written here because the small libraries do not read run-length coding, and those that do bring
// a whole toolkit.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/codecs/other_formats.h"
#include "runtime/codecs/palette.h"

namespace calotype {
namespace {

[[noreturn]] void refuse_bmp(std::string_view cause) {
  throw Error(ErrorCode::bad_data, fmt::format("damaged BMP ({})", cause));
}

class BmpDecoder final : public Decoder {
 public:
  BmpDecoder(ByteReader& file, Luma luma) : file_(file) {
    header_.format = Format::bmp;
    header_.decoded_channels = 3;
    header_.luma = weights_for(luma);
    read_header();
  }

  void keep(const Extras& extras) override {
    header_.decoded_channels = extras.indices && bits_ <= 8 ? 1 : 3;
    header_.decoded_channels += extras.alpha && alpha_mask_ != 0 ? 1 : 0;
  }

  void decode(const MutableImageView& pixels) override {
    const MutableImageView stored = top_down_ ? pixels : pixels.upside_down();
    if (is_run_length()) {
      decode_runs(stored);
      return;
    }
    std::vector<uint8_t> row((uint64_t{1} * pixels.width * bits_ + 7) / 8);
    std::vector<uint8_t> entries(bits_ <= 8 ? pixels.width : 0);
    for (int y = 0; y < pixels.height; ++y) {
      std::array<uint8_t, 3> padding{};
      take(row);
      file_.read(std::span(padding).first(-row.size() % 4));
      for (size_t x = 0; x < entries.size(); ++x) {
        entries[x] = packed_value(row.data(), x, bits_);
      }
      bits_ <= 8 ? paint(entries, palette_, stored.channels, stored.row(y))
                 : unpack(row, stored.row(y));
    }
    // Some programs declare an alpha, and never fill it in.
    const std::span<uint8_t> bytes(pixels.data, pixels.row_bytes() * pixels.height);
    for (size_t at = 3; pixels.channels == 4 && !has_seen_alpha_ && at < bytes.size(); at += 4) {
      bytes[at] = 255;
    }
  }

 private:
  enum class Coding : uint32_t { plain, runs_of_8, runs_of_4, masks, jpeg, png, alpha_masks };
  static constexpr size_t file_head = 14;

  [[nodiscard]] bool is_run_length() const {
    return coding_ == Coding::runs_of_8 || coding_ == Coding::runs_of_4;
  }

  void take(std::span<uint8_t> bytes) {
    if (file_.read(bytes) < bytes.size()) {
      file_.check();
      throw Error(ErrorCode::bad_data, "truncated BMP");
    }
    position_ += bytes.size();
  }

  uint32_t take_number(size_t size) {
    std::array<uint8_t, 4> bytes{};
    take(std::span(bytes).first(size));
    return little_endian(bytes);
  }

  void skip_to(uint64_t position) {
    while (position_ < position) {
      take_number(std::min<uint64_t>(position - position_, 4));
    }
  }

  void read_header() {
    skip_to(10);
    const uint32_t pixels_at = take_number(4);
    const uint32_t size = take_number(4);
    if (size != 12 && (size < 16 || size > 124)) {
      refuse_bmp("a header of no known size");
    }
    // OS/2's headers are short: the first has narrow fields, and later ones may leave some out.
    const size_t side = size == 12 ? 2 : 4;
    const auto optional = [&] { return position_ < file_head + size ? take_number(4) : 0; };
    const auto width = static_cast<int32_t>(take_number(side));
    const auto height = static_cast<int32_t>(take_number(side));
    take_number(2);
    bits_ = static_cast<int>(take_number(2));
    coding_ = static_cast<Coding>(optional());
    skip_to(file_head + std::min<uint32_t>(size, 32));
    const uint32_t colors = optional();
    optional();
    if (width < 1 || height == 0 || height == INT32_MIN) {
      refuse_bmp("no pixels");
    }
    header_.width = width;
    header_.height = std::abs(height);
    top_down_ = height < 0;
    check_coding();
    read_masks(size);
    skip_to(file_head + size);
    if (bits_ <= 8) {
      read_palette(colors, size == 12 ? 3 : 4, pixels_at);
    }
    skip_to(pixels_at);
    header_.color = bits_ <= 8 ? "palette" : "RGB";
    header_.bit_depth = std::min(bits_, 8);
    header_.working_bytes = size_t{5} * width;
  }

  void check_coding() const {
    const bool masked = coding_ == Coding::masks || coding_ == Coding::alpha_masks;
    const bool plain = bits_ == 24 || (bits_ <= 32 && std::has_single_bit<unsigned>(bits_));
    const bool is_known =
        (coding_ == Coding::plain && plain) || (coding_ == Coding::runs_of_8 && bits_ == 8) ||
        (coding_ == Coding::runs_of_4 && bits_ == 4) || (masked && plain && bits_ >= 16);
    if (!is_known) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("BMP of {} bits with compression {} is not supported", bits_,
                              static_cast<uint32_t>(coding_)));
    }
  }

  void read_masks(uint32_t header_size) {
    if (coding_ == Coding::masks || coding_ == Coding::alpha_masks) {
      masks_ = {take_number(4), take_number(4), take_number(4)};
      alpha_mask_ = header_size >= 56 ? take_number(4) : 0;
    }
    if (masks_ == Masks{}) {
      masks_ = bits_ == 16 ? Masks{0x7c00, 0x03e0, 0x001f} : usual_masks;
    }
  }

  void read_palette(uint32_t colors, size_t entry_size, uint64_t pixels_at) {
    uint64_t count = std::min<uint32_t>(colors == 0 ? 256 : colors, 1 << bits_);
    if (pixels_at > position_) {
      count = std::min(count, (pixels_at - position_) / entry_size);
    }
    for (size_t k = 0; k < count; ++k) {
      std::array<uint8_t, 4> entry{};
      take(std::span(entry).first(entry_size));
      palette_[k] = {entry[2], entry[1], entry[0]};
      header_.has_gray_ramp =
          (k == 0 || header_.has_gray_ramp) && entry[0] == k && entry[1] == k && entry[2] == k;
    }
  }

  void unpack(std::span<const uint8_t> row, uint8_t* rgb) {
    const size_t size = bits_ / 8;
    if (size >= 3 && masks_ == usual_masks && header_.decoded_channels == 3) {
      for (size_t at = 0; at < row.size(); at += size) {
        rgb = std::reverse_copy(row.data() + at, row.data() + at + 3, rgb);
      }
      return;
    }
    for (size_t at = 0; at < row.size(); at += size) {
      const uint32_t word = little_endian(row.subspan(at, size));
      for (const uint32_t mask : masks_) {
        *rgb++ = mask == 0 ? 0 : uint64_t{word & mask} * 255 / mask;
      }
      if (header_.decoded_channels == 4) {
        *rgb++ = uint64_t{word & alpha_mask_} * 255 / alpha_mask_;
        has_seen_alpha_ |= (word & alpha_mask_) != 0;
      }
    }
  }

  /// Of a run's pixel `k`.
  [[nodiscard]] uint8_t entry_in(uint32_t byte, uint32_t k) const {
    return bits_ == 8 ? byte : (byte >> (k % 2 == 0 ? 4 : 0) & 15);
  }

  /// Pixels that the runs pass over get the palette's first colour.
  void decode_runs(const MutableImageView& stored) {
    std::vector<uint8_t> entries(stored.width);
    int y = 0;
    size_t x = 0;
    const auto finish_rows = [&](int count) {
      for (; count > 0 && y < stored.height; --count) {
        paint(entries, palette_, stored.channels, stored.row(y++));
        std::ranges::fill(entries, 0);
      }
    };
    const auto put = [&](uint32_t count, const auto& byte_for) {
      for (uint32_t k = 0; k < count && x < entries.size(); ++k) {
        entries[x++] = entry_in(byte_for(k), k);
      }
    };
    while (y < stored.height - 1 || (y < stored.height && x < entries.size())) {
      const uint32_t count = take_number(1);
      const uint32_t code = take_number(1);
      if (count > 0) {
        put(count, [code](uint32_t /*k*/) { return code; });
      } else if (code <= 1) {
        // The end may leave some blank rows out, but not most of the picture.
        if (code == 1 && stored.height > 2 * y + 16) {
          throw Error(
              ErrorCode::bad_data,
              fmt::format("truncated BMP (it is cut off after {} of {} rows)", y, stored.height));
        }
        finish_rows(code == 0 ? 1 : stored.height);
        x = 0;
      } else if (code == 2) {
        x += take_number(1);
        finish_rows(static_cast<int>(take_number(1)));
      } else {
        std::array<uint8_t, 256> bytes{};
        take(std::span(bytes).first((size_t{1} * code * bits_ + 15) / 16 * 2));
        put(code, [&](uint32_t k) { return bytes[k * bits_ / 8]; });
      }
    }
    finish_rows(1);
  }

  using Masks = std::array<uint32_t, 3>;
  static constexpr Masks usual_masks = {0xff0000, 0x00ff00, 0x0000ff};

  ByteReader& file_;
  uint64_t position_ = 0;
  int bits_ = 0;
  Coding coding_ = Coding::plain;
  bool top_down_ = false;
  Masks masks_{};
  uint32_t alpha_mask_ = 0;
  bool has_seen_alpha_ = false;
  Palette palette_{};
};

}  // namespace

std::unique_ptr<Decoder> open_bmp(ByteReader& file, Luma luma) {
  return std::make_unique<BmpDecoder>(file, luma);
}

}  // namespace calotype
