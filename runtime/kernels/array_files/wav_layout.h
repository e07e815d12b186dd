#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

// Reads and writes the header of a WAV file.
namespace calotype {

enum class WavCoding : uint8_t { pcm, floats, a_law, mu_law };

struct WavFormat {
  /// RIFX is big-endian, and RF64 has 64-bit sizes.
  enum class Container : uint8_t { riff, rifx, rf64 };

  Container container = Container::riff;
  WavCoding coding = WavCoding::pcm;
  int channels = 1;
  int sample_rate = 0;
  int sample_bytes = 1;
  /// Of an extensible format: the 20 bytes that name the loudspeakers and the coding.
  std::optional<std::string> extension;

  [[nodiscard]] bool is_big_endian() const { return container == Container::rifx; }
  [[nodiscard]] int64_t frame_bytes() const { return int64_t{channels} * sample_bytes; }
};

struct WavLayout {
  WavFormat format;
  uint64_t data_offset = 0;
  /// The true size, even where the file's writer left it unfinished.
  uint64_t data_size = 0;
};

bool is_wav(std::span<const uint8_t> head);

/// Refuses a file that is cut off or compressed. Errors leave the file's name to the caller.
WavLayout read_wav_layout(std::span<const uint8_t> file);

/// `format`, or the same as RF64 if that many frames are too many for 32-bit sizes.
WavFormat with_room_for(WavFormat format, int64_t frames);

/// All that comes before the samples. An odd number of their bytes must be followed by a zero.
std::string make_wav_header(const WavFormat& format, int64_t frames);

}  // namespace calotype
