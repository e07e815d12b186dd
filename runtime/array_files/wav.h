#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "runtime/io/mapped_file.h"

// Reads and writes WAV files.
namespace calotype {

/// Reads WAV, big-endian WAV and RF64 through libsndfile. Errors name the file.
class WavReader {
 public:
  /// Refuses a file that is cut off or compressed.
  explicit WavReader(const MappedFile& file);
  ~WavReader();
  WavReader(const WavReader&) = delete;
  WavReader& operator=(const WavReader&) = delete;

  [[nodiscard]] int sample_rate() const;
  [[nodiscard]] int channels() const;
  [[nodiscard]] int64_t frames() const;
  /// Such as "24-bit PCM".
  [[nodiscard]] std::string_view sample_format() const;
  /// What read() gives. Integer samples are signed, and fill its high bits.
  [[nodiscard]] DType dtype() const;

  /// Fills a contiguous (frames, channels) tensor with the next frames, then with silence.
  void read(const Tensor& samples);

 private:
  friend class WavWriter;
  struct State;
  std::unique_ptr<State> state_;
};

/// Writes a WAV in the format of another, or as RF64 if `frames` are too many for that.
class WavWriter {
 public:
  WavWriter(const std::filesystem::path& path, const WavReader& like, int64_t frames);
  ~WavWriter();
  WavWriter(const WavWriter&) = delete;
  WavWriter& operator=(const WavWriter&) = delete;

  /// Takes what WavReader::read() gives. Bits that the format lacks are dropped, which rounds down.
  void write(const Tensor& samples);
  /// Gives the file its name.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace calotype
