#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "calotype/tensor/dtype.h"
#include "runtime/kernels/array_files/wav_layout.h"

// Converts between a WAV's stored samples and numbers that a kernel can work on.
namespace calotype {

/// Such as "24-bit PCM".
std::string sample_format_name(const WavFormat& format);

/// Integer samples are signed, and fill the type's high bits.
DType sample_dtype(const WavFormat& format);

/// `samples` has room for as many elements of sample_dtype() as `stored` holds samples.
void decode_samples(const WavFormat& format, std::span<const uint8_t> stored, void* samples);

/// The reverse. Bits that PCM lacks are dropped, which rounds down.
void encode_samples(const WavFormat& format, const void* samples, std::span<uint8_t> stored);

}  // namespace calotype
