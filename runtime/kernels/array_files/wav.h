#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "runtime/base/files/atomic_file.h"
#include "runtime/compute/tensor/mapped_file.h"
#include "runtime/kernels/array_files/wav_samples.h"

// Reads and writes WAV files.
namespace calotype {

/// Reads WAV, big-endian WAV and RF64. Errors name the file.
class WavReader {
 public:
  /// Refuses a file that is cut off or compressed.
  explicit WavReader(const MappedFile& file);

  [[nodiscard]] const WavFormat& format() const { return layout_.format; }
  [[nodiscard]] int sample_rate() const { return format().sample_rate; }
  [[nodiscard]] int channels() const { return format().channels; }
  [[nodiscard]] int64_t frames() const {
    return static_cast<int64_t>(layout_.data_size) / format().frame_bytes();
  }
  [[nodiscard]] std::string sample_format() const { return sample_format_name(format()); }
  /// What read() gives.
  [[nodiscard]] DType dtype() const { return sample_dtype(format()); }

  /// Fills a contiguous (frames, channels) tensor with the next frames, then with silence.
  void read(const Tensor& samples);

 private:
  MappedFile file_;
  WavLayout layout_;
  int64_t frames_read_ = 0;
  /// How many of the samples' bytes have had their pages given back.
  size_t released_ = 0;
};

/// Writes a WAV in the format of another, or as RF64 if `frames` are too many for that.
class WavWriter {
 public:
  WavWriter(const std::filesystem::path& path, const WavReader& like, int64_t frames);

  /// Takes what WavReader::read() gives.
  void write(const Tensor& samples);
  /// Gives the file its name.
  void commit();

 private:
  void append_block();

  WavFormat format_;
  AtomicFile file_;
  std::vector<uint8_t> block_;
  uint64_t size_ = 0;
};

}  // namespace calotype
