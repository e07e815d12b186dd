#pragma once

#include <memory>

#include "calotype/tensor/tensor.h"
#include "runtime/base/function_ref.h"
#include "runtime/codecs/decoder.h"

// Lets a picture that is decoded already take the way of a file.
namespace calotype {

/// It has no bytes: PictureReader asks it for a decoder.
class PixelSource : public ByteSource {
 public:
  /// (H, W) or (H, W, C), of uint8 or uint16: gray or RGB, and perhaps alpha after that. Throws for
  /// anything else.
  explicit PixelSource(const Tensor& pixels);

  [[nodiscard]] uint64_t size() const override { return 0; }
  size_t read_at(uint64_t /*offset*/, std::span<uint8_t> /*bytes*/) override { return 0; }

  /// It must not outlive the source.
  [[nodiscard]] std::unique_ptr<Decoder> decoder(Luma luma) const;

  /// Runs `read`, which reads the pixels. A source whose memory may change checks it here.
  virtual void guard(FunctionRef<void()> read) const { read(); }

 private:
  Tensor pixels_;
};

}  // namespace calotype
