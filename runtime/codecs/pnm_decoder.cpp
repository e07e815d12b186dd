// PBM, PGM and PPM, in text and in binary. Written here because libnetpbm ends the process on a
// fault, and reads only from a FILE.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/codecs/other_formats.h"
#include "runtime/codecs/palette.h"

namespace calotype {
namespace {

class PnmDecoder final : public Decoder {
 public:
  PnmDecoder(ByteReader& file, Luma luma) : file_(file) {
    next_byte();
    const int kind = next_byte() - '0';
    is_text_ = kind <= 3;
    is_bitmap_ = kind % 3 == 1;
    header_.format = Format::pnm;
    header_.width = next_number(INT32_MAX);
    header_.height = next_number(INT32_MAX);
    largest_ = is_bitmap_ ? 1 : next_number(UINT16_MAX);
    if (std::min({header_.width, header_.height, largest_}) < 1) {
      throw damaged("a size or a largest value of 0");
    }
    header_.decoded_channels = kind % 3 == 0 ? 3 : 1;
    header_.color = kind % 3 == 0 ? "RGB" : "gray";
    header_.bit_depth = largest_ > 255 ? 16 : 8;
    header_.bit_depth = is_bitmap_ ? 1 : header_.bit_depth;
    header_.luma = weights_for(luma);
    header_.working_bytes = size_t{12} * header_.width;
    const uint64_t least_row_bytes = is_text_ ? samples_in_row() : stored_row_bytes();
    if ((file.size() - position_) / least_row_bytes < static_cast<uint64_t>(header_.height)) {
      throw cut_off();
    }
    // A Windows program that wrote its header as text has ended that with two bytes.
    if (!is_text_ && latest_ == '\r' &&
        file.size() - position_ == stored_row_bytes() * header_.height + 1) {
      next_byte();
    }
  }

  void keep(const Extras& extras) override {
    header_.sample_bytes = extras.sixteen_bits && largest_ > 255 ? 2 : 1;
    is_unscaled_ = extras.indices || header_.sample_bytes == 2;
  }

  void decode(const MutableImageView& pixels) override {
    if (!is_text_ && largest_ == 255) {
      take({pixels.data, pixels.row_bytes() * pixels.height});
      return;
    }
    // Pillow's rounding. A full 16 bits give their high byte, as in the other formats.
    std::vector<uint8_t> bytes(largest_ + 1);
    for (int value = 0; value <= largest_; ++value) {
      const auto scaled =
          largest_ == UINT16_MAX
              ? value >> 8
              : static_cast<int>(std::rint(static_cast<double>(value) / largest_ * 255));
      bytes[value] = is_unscaled_ ? value : scaled;
    }
    std::vector<uint8_t> stored(is_text_ ? 0 : stored_row_bytes());
    std::vector<uint16_t> row(samples_in_row());
    for (int y = 0; y < pixels.height; ++y) {
      take(stored);
      for (size_t k = 0; k < row.size(); ++k) {
        // In a bitmap, 1 is black.
        row[k] = std::min(sample(stored, k), largest_) ^ (is_bitmap_ ? 1 : 0);
      }
      if (header_.sample_bytes == 2) {
        std::memcpy(pixels.row(y), row.data(), pixels.row_bytes());
      } else {
        std::ranges::transform(row, pixels.row(y), [&](uint16_t value) { return bytes[value]; });
      }
    }
  }

 private:
  static constexpr int end_of_file = -1;

  [[nodiscard]] uint64_t samples_in_row() const {
    return uint64_t{1} * header_.width * header_.decoded_channels;
  }
  [[nodiscard]] uint64_t stored_row_bytes() const {
    return (samples_in_row() * header_.bit_depth + 7) / 8;
  }

  static Error damaged(std::string_view cause) {
    return {ErrorCode::bad_data, fmt::format("damaged PNM ({})", cause)};
  }

  [[nodiscard]] Error cut_off() const {
    file_.check();
    return {ErrorCode::bad_data, "truncated PNM"};
  }

  void take(std::span<uint8_t> bytes) {
    if (file_.read(bytes) < bytes.size()) {
      throw cut_off();
    }
  }

  int next_byte() {
    uint8_t byte = 0;
    const size_t count = file_.read({&byte, 1});
    position_ += count;
    if (position_ > number_start_ + (1 << 20)) {
      throw damaged("a megabyte of comments or blanks");
    }
    return latest_ = count == 1 ? byte : end_of_file;
  }

  [[nodiscard]] bool is_digit() const { return latest_ >= '0' && latest_ <= '9'; }
  [[nodiscard]] bool is_blank() const {
    return latest_ == ' ' || (latest_ >= '\t' && latest_ <= '\r');
  }

  void skip_comment() {
    while (latest_ != '\n' && latest_ != '\r' && latest_ != end_of_file) {
      next_byte();
    }
  }

  int first_digit() {
    number_start_ = position_;
    while (next_byte() == '#' || is_blank()) {
      if (latest_ == '#') {
        skip_comment();
      }
    }
    if (!is_digit()) {
      throw latest_ == end_of_file ? cut_off() : damaged("text where a number belongs");
    }
    return latest_ - '0';
  }

  /// Also takes the blank that ends the number.
  int next_number(int most) {
    int64_t number = first_digit();
    for (next_byte(); is_digit() && number <= most; next_byte()) {
      number = 10 * number + (latest_ - '0');
    }
    if (latest_ == '#') {
      skip_comment();
    }
    if (number > most || (!is_blank() && latest_ != end_of_file)) {
      throw damaged(number > most ? "a number that is too large" : "text where a number belongs");
    }
    return static_cast<int>(number);
  }

  int sample(const std::vector<uint8_t>& stored, size_t k) {
    if (is_text_) {
      // A bitmap's digits need no blanks between them.
      return is_bitmap_ ? first_digit() : next_number(largest_);
    }
    return largest_ > 255 ? stored[2 * k] << 8 | stored[2 * k + 1]
                          : packed_value(stored.data(), k, header_.bit_depth);
  }

  ByteReader& file_;
  uint64_t position_ = 0;
  uint64_t number_start_ = 0;
  int latest_ = 0;
  bool is_text_ = false;
  bool is_bitmap_ = false;
  bool is_unscaled_ = false;
  int largest_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_pnm(ByteReader& file, Luma luma) {
  return std::make_unique<PnmDecoder>(file, luma);
}

}  // namespace calotype
