#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

// Finds the chunks of a WAV file.
namespace calotype {

/// Past this, a WAV's 32-bit sizes give out and it must be RF64.
inline constexpr uint64_t most_wav_bytes = UINT32_MAX - (1 << 16);

/// A WAV reduced to its format and its samples. That is what libsndfile is shown, because it reads
/// a cut-off file as whole and an unfinished one as empty, and stumbles on odd-sized chunks in
/// RF64.
struct WavLayout {
  /// With true sizes.
  std::string header;
  uint64_t data_offset = 0;
  uint64_t data_size = 0;
  /// Which loudspeakers the channels are for, if the format is extensible.
  std::optional<uint32_t> channel_mask;
};

bool is_wav(std::span<const uint8_t> head);

/// Errors give the cause and leave the file's name to the caller.
WavLayout read_wav_layout(std::span<const uint8_t> file);

}  // namespace calotype
