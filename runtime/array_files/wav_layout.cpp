#include "runtime/array_files/wav_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "calotype/core/error.h"
#include "runtime/core/text.h"

namespace calotype {
namespace {

constexpr uint64_t chunk_header = 8;

/// A program that writes into a pipe cannot go back to fill in a size, and puts a huge one.
bool is_placeholder(uint64_t size) {
  return (size >= 0x7fff'0000 && size <= 0x8000'0000) ||
         (size >= 0xffff'0000 && size <= UINT32_MAX) || size == UINT64_MAX;
}

class ByteOrder {
 public:
  explicit ByteOrder(bool big_endian) : big_endian_(big_endian) {}

  [[nodiscard]] uint64_t read(std::string_view bytes) const {
    uint64_t value = 0;
    for (size_t k = 0; k < bytes.size(); ++k) {
      value |= uint64_t{static_cast<uint8_t>(bytes[k])} << shift(k, bytes.size());
    }
    return value;
  }

  [[nodiscard]] std::string write(uint64_t value, size_t size = 4) const {
    std::string bytes;
    for (size_t k = 0; k < size; ++k) {
      bytes += static_cast<char>(value >> shift(k, size));
    }
    return bytes;
  }

 private:
  [[nodiscard]] size_t shift(size_t k, size_t size) const {
    return 8 * (big_endian_ ? size - 1 - k : k);
  }

  bool big_endian_;
};

/// Whether what follows the samples is something other than more samples.
bool is_trailer(std::string_view rest, const ByteOrder& order) {
  constexpr size_t most_padding = 1 << 12;
  if (rest.size() <= most_padding && rest.find_first_not_of('\0') == std::string_view::npos) {
    return true;
  }
  // Taggers append these without making them chunks.
  if (rest.starts_with("ID3") || rest.starts_with("TAG") || rest.starts_with("APETAGEX")) {
    return true;
  }
  // Known names count whatever size they claim.
  constexpr std::array<std::string_view, 13> chunks = {"acid", "LIST", "id3 ", "JUNK", "PAD ",
                                                       "cue ", "smpl", "fact", "bext", "iXML",
                                                       "_PMX", "inst", "DISP"};
  if (std::ranges::count(chunks, rest.substr(0, 4)) > 0) {
    return true;
  }
  const auto is_letter = [](char c) { return c >= ' ' && c <= '~'; };
  // Quiet 8-bit samples look like letters too, but are not words on a line.
  const auto is_in_line = [&](char c) {
    return is_letter(c) || c == '\n' || c == '\r' || c == '\t';
  };
  if (rest.size() <= most_padding && std::ranges::all_of(rest, is_in_line) &&
      rest.find_first_of(" \n") != std::string_view::npos) {
    return true;
  }
  return rest.size() >= chunk_header && std::ranges::all_of(rest.substr(0, 4), is_letter) &&
         order.read(rest.substr(4, 4)) <= std::max<uint64_t>(rest.size(), 1 << 20);
}

/// `data` is all that follows the data chunk's header.
uint64_t true_data_size(uint64_t promised, std::string_view data, const ByteOrder& order) {
  const auto ends_at = [&](uint64_t size) {
    return size <= data.size() && is_trailer(data.substr(size), order);
  };
  if (ends_at(promised) || (promised % 2 == 1 && promised < data.size() && ends_at(promised + 1))) {
    return promised;
  }
  if (promised == 0 || is_placeholder(promised)) {
    return data.size();
  }
  throw Error(
      ErrorCode::bad_data,
      fmt::format("{} WAV: {} bytes of samples where its header counts {} (if the header is "
                  "wrong, sox --ignore-length can rewrite it)",
                  promised > data.size() ? "truncated" : "damaged", data.size(), promised));
}

/// The fields of a "fmt " chunk.
struct FormatChunk {
  FormatChunk(std::string_view chunk, const ByteOrder& order) {
    if (chunk.size() < 16) {
      throw Error(ErrorCode::bad_data, "damaged WAV: no format before its samples");
    }
    const auto field = [&](size_t offset) { return order.read(chunk.substr(offset, 2)); };
    tag = field(0);
    channels = field(2);
    frame_bytes = field(12);
    bits = field(14);
    if (constexpr uint64_t extensible = 0xfffe; tag == extensible && chunk.size() >= 28) {
      channel_mask = order.read(chunk.substr(20, 4));
      // Big-endian writers disagree on which half holds it.
      tag = field(24) | field(26);
    }
  }

  /// libsndfile would guess which of the fields is wrong.
  void check() const {
    constexpr uint64_t pcm = 1;
    constexpr uint64_t floats = 3;
    if ((tag == pcm || tag == floats) && frame_bytes != channels * ((bits + 7) / 8)) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("damaged WAV: {} channels of {} bits do not make frames of {} bytes",
                              channels, bits, frame_bytes));
    }
    if (tag == pcm && bits > 32) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("{}-bit PCM is not supported; 32 is the most", bits));
    }
  }

  uint64_t tag;
  uint64_t channels;
  uint64_t frame_bytes;
  uint64_t bits;
  std::optional<uint32_t> channel_mask;
};

std::string make_header(std::string_view magic, std::string format, uint64_t data_size) {
  const ByteOrder order(magic == "RIFX");
  format.resize(format.size() + format.size() % 2);
  const std::string chunks = "fmt " + order.write(format.size()) + format + "data";
  const uint64_t riff_size = 4 + chunks.size() + 4 + data_size;
  if (magic != "RF64" && data_size <= most_wav_bytes) {
    return fmt::format("{}{}WAVE{}{}", magic, order.write(riff_size), chunks,
                       order.write(data_size));
  }
  if (magic == "RIFX") {
    throw Error(ErrorCode::bad_data, "a big-endian WAV cannot pass 4 GiB");
  }
  constexpr size_t ds64_size = 28;
  std::string sizes =
      order.write(riff_size + chunk_header + ds64_size, 8) + order.write(data_size, 8);
  sizes.resize(ds64_size);
  return fmt::format("RF64{0}WAVEds64{1}{2}{3}{0}", order.write(UINT32_MAX), order.write(ds64_size),
                     sizes, chunks);
}

}  // namespace

bool is_wav(std::span<const uint8_t> head) {
  const std::string_view text = text_of(head);
  return (text.starts_with("RIFF") || text.starts_with("RIFX") || text.starts_with("RF64")) &&
         text.size() >= 12 && text.substr(8, 4) == "WAVE";
}

WavLayout read_wav_layout(std::span<const uint8_t> file) {
  constexpr size_t longest_format = 1 << 12;
  if (!is_wav(file)) {
    throw Error(ErrorCode::bad_data, "not a WAV file");
  }
  const std::string_view text = text_of(file);
  const ByteOrder order(text.starts_with("RIFX"));
  std::optional<uint64_t> long_data_size;
  std::string format;
  for (uint64_t at = 12; at + chunk_header <= text.size();) {
    const std::string_view name = text.substr(at, 4);
    const uint64_t size = order.read(text.substr(at + 4, 4));
    at += chunk_header;
    const std::string_view body = text.substr(at, size);
    if (name == "fmt ") {
      format = body.substr(0, longest_format);
    } else if (name == "ds64" && body.size() >= 16) {
      long_data_size = order.read(body.substr(8, 8));
    } else if (name == "data") {
      const FormatChunk fields(format, order);
      fields.check();
      if (text.starts_with("RIFX") && fields.channel_mask) {
        // libsndfile hardly reads, and cannot write, a big-endian extensible format.
        format = order.write(fields.tag, 2) + format.substr(2, 14);
      }
      const uint64_t data_size =
          true_data_size(long_data_size.value_or(size), text.substr(at), order);
      return {make_header(text.substr(0, 4), format, data_size), at, data_size,
              fields.channel_mask};
    }
    // A chunk of odd size is followed by a zero, unless its writer forgot.
    at += size;
    at += size % 2 == 1 && at < text.size() && text[at] == 0 ? 1 : 0;
  }
  throw Error(ErrorCode::bad_data, "truncated WAV: it ends before its samples begin");
}

}  // namespace calotype
