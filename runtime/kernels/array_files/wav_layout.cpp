#include "runtime/kernels/array_files/wav_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "calotype/core/error.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

using Container = WavFormat::Container;

constexpr uint64_t chunk_header = 8;
constexpr uint64_t extensible_tag = 0xfffe;
/// In the order of WavCoding.
constexpr std::array<uint64_t, 4> coding_tags = {1, 3, 6, 7};
/// In the order of Container.
constexpr std::array<std::string_view, 3> wav_magics = {"RIFF", "RIFX", "RF64"};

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

WavCoding coding_of(uint64_t tag) {
  if (const auto* found = std::ranges::find(coding_tags, tag); found != coding_tags.end()) {
    return static_cast<WavCoding>(found - coding_tags.begin());
  }
  constexpr auto codecs = std::to_array<std::pair<uint64_t, std::string_view>>({
      {0x02, "Microsoft ADPCM"},
      {0x11, "IMA ADPCM"},
      {0x31, "GSM 6.10"},
      {0x38, "NMS ADPCM"},
      {0x40, "G.721 ADPCM"},
      {0x55, "MP3"},
  });
  for (const auto& [known, codec] : codecs) {
    if (known == tag) {
      throw Error(ErrorCode::bad_data, fmt::format("compressed with {}; convert it to PCM", codec));
    }
  }
  throw Error(ErrorCode::bad_data,
              fmt::format("damaged or unsupported WAV (its format's number is {:#x})", tag));
}

/// `chunk` is the body of the "fmt " chunk.
WavFormat read_wav_format(std::string_view chunk, Container container) {
  if (chunk.size() < 16) {
    throw Error(ErrorCode::bad_data, "damaged WAV: no format before its samples");
  }
  const ByteOrder order(container == Container::rifx);
  const auto field = [&](size_t offset) {
    return static_cast<int>(order.read(chunk.substr(offset, 2)));
  };
  const bool is_extensible = std::cmp_equal(field(0), extensible_tag) && chunk.size() >= 28;
  // Big-endian writers disagree on which half holds the tag.
  WavFormat format{.container = container,
                   .coding = coding_of(is_extensible ? field(24) | field(26) : field(0)),
                   .channels = field(2),
                   .extension = std::nullopt};
  // Few programs read a big-endian extensible format, so none is written.
  if (is_extensible && chunk.size() >= 40 && !format.is_big_endian()) {
    format.extension = chunk.substr(20, 20);
    using namespace std::string_view_literals;
    constexpr std::array standard_and_ambisonic = {
        "\x00\x00\x10\x00\x80\x00\x00\xaa\x00\x38\x9b\x71"sv,
        "\x21\x07\xd3\x11\x86\x44\xc8\xc1\xca\x00\x00\x00"sv};
    if (std::ranges::count(standard_and_ambisonic, chunk.substr(28, 12)) == 0) {
      throw Error(ErrorCode::bad_data, "damaged or unsupported WAV (its format's GUID is unknown)");
    }
  }
  const int bits = field(14);
  if (format.coding == WavCoding::pcm || format.coding == WavCoding::floats) {
    format.sample_bytes = (bits + 7) / 8;
    if (format.frame_bytes() != field(12)) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("damaged WAV: {} channels of {} bits do not make frames of {} bytes",
                              format.channels, bits, field(12)));
    }
  }
  if (format.coding == WavCoding::pcm && bits > 32) {
    throw Error(ErrorCode::bad_data,
                fmt::format("{}-bit PCM is not supported; 32 is the most", bits));
  }
  if (format.coding == WavCoding::floats && bits != 32 && bits != 64) {
    throw Error(ErrorCode::bad_data,
                fmt::format("{}-bit floats are not supported, only 32-bit and 64-bit", bits));
  }
  const uint64_t rate = order.read(chunk.substr(4, 4));
  if (format.frame_bytes() == 0 || rate == 0 || rate > INT32_MAX) {
    throw Error(ErrorCode::bad_data,
                fmt::format("damaged WAV: {} channels of {} bits at {} samples a second",
                            format.channels, bits, rate));
  }
  format.sample_rate = static_cast<int>(rate);
  return format;
}

std::string format_chunk_of(const WavFormat& format, const ByteOrder& order) {
  const uint64_t tag = coding_tags.at(static_cast<size_t>(format.coding));
  const std::string bits = order.write(uint64_t{8} * format.sample_bytes, 2);
  std::string body = order.write(format.extension ? extensible_tag : tag, 2) +
                     order.write(format.channels, 2) + order.write(format.sample_rate) +
                     order.write(format.sample_rate * format.frame_bytes()) +
                     order.write(format.frame_bytes(), 2) + bits;
  if (format.extension) {
    body += order.write(bits.size() + format.extension->size(), 2) + bits + *format.extension;
  } else if (format.coding != WavCoding::pcm) {
    body += order.write(0, 2);
  }
  return "fmt " + order.write(body.size()) + body;
}

}  // namespace

bool is_wav(std::span<const uint8_t> head) {
  const std::string_view text = text_of(head);
  return text.size() >= 12 && std::ranges::count(wav_magics, text.substr(0, 4)) > 0 &&
         text.substr(8, 4) == "WAVE";
}

WavFormat with_room_for(WavFormat format, int64_t frames) {
  constexpr int64_t most_bytes = UINT32_MAX - (1 << 16);
  if (frames * format.frame_bytes() > most_bytes) {
    format.container = Container::rf64;
  }
  return format;
}

std::string make_wav_header(const WavFormat& format, int64_t frames) {
  const ByteOrder order(format.is_big_endian());
  const std::string_view magic = wav_magics.at(static_cast<size_t>(format.container));
  const uint64_t data_size = frames * format.frame_bytes();
  std::string chunks = format_chunk_of(format, order);
  if (format.coding != WavCoding::pcm || format.extension) {
    chunks += "fact" + order.write(4) + order.write(std::min<uint64_t>(frames, UINT32_MAX));
  }
  const uint64_t riff_size = 4 + chunks.size() + chunk_header + data_size + data_size % 2;
  if (format.container != Container::rf64) {
    return fmt::format("{}{}WAVE{}data{}", magic, order.write(riff_size), chunks,
                       order.write(data_size));
  }
  constexpr size_t ds64_size = 28;
  const std::string sizes = order.write(riff_size + chunk_header + ds64_size, 8) +
                            order.write(data_size, 8) + order.write(frames, 8) + order.write(0);
  return fmt::format("{0}{1}WAVEds64{2}{3}{4}data{1}", magic, order.write(UINT32_MAX),
                     order.write(ds64_size), sizes, chunks);
}

WavLayout read_wav_layout(std::span<const uint8_t> file) {
  if (!is_wav(file)) {
    throw Error(ErrorCode::bad_data, "not a WAV file");
  }
  const std::string_view text = text_of(file);
  const auto container =
      static_cast<Container>(std::ranges::find(wav_magics, text.substr(0, 4)) - wav_magics.begin());
  const ByteOrder order(container == Container::rifx);
  std::optional<uint64_t> long_data_size;
  std::string_view format_chunk;
  for (uint64_t at = 12; at + chunk_header <= text.size();) {
    const std::string_view name = text.substr(at, 4);
    const uint64_t size = order.read(text.substr(at + 4, 4));
    at += chunk_header;
    const std::string_view body = text.substr(at, size);
    if (name == "fmt ") {
      format_chunk = body;
    } else if (name == "ds64" && body.size() >= 16) {
      long_data_size = order.read(body.substr(8, 8));
    } else if (name == "data") {
      return {read_wav_format(format_chunk, container), at,
              true_data_size(long_data_size.value_or(size), text.substr(at), order)};
    }
    // A chunk of odd size is followed by a zero, unless its writer forgot.
    at += size;
    at += size % 2 == 1 && at < text.size() && text[at] == 0 ? 1 : 0;
  }
  throw Error(ErrorCode::bad_data, "truncated WAV: it ends before its samples begin");
}

}  // namespace calotype
