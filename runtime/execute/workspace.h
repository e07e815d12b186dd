#pragma once

#include <array>
#include <optional>

#include "calotype/core/luma.h"
#include "calotype/tensor/tensor.h"
#include "runtime/base/image_buffer.h"
#include "runtime/compute/dispatch/pick.h"
#include "runtime/kernels/pack.h"
#include "runtime/plan/plan.h"

// The picture that a plan's operations work on.
namespace calotype {

/// Someone else's gray or RGB samples, of u8 or u16, with the channels of a pixel side by side.
struct Pixels {
  uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  int channels = 1;
  DType dtype = DType::u8;
  /// Bytes from one row to the next. It may be negative.
  ptrdiff_t stride = width * pixel_bytes();
  /// How its colours turn gray.
  LumaWeights luma = pillow_weights;

  /// `bytes` has a channel for each byte.
  static Pixels of(const ImageView& bytes, DType dtype = DType::u8) {
    return {const_cast<uint8_t*>(bytes.data), bytes.width, bytes.height,
            bytes.channels / size_of(dtype),  dtype,       bytes.stride};
  }
  /// Of a dense (H, W, C) tensor.
  static Pixels of(const Tensor& dense);

  [[nodiscard]] ptrdiff_t pixel_bytes() const { return ptrdiff_t{channels} * size_of(dtype); }
  [[nodiscard]] uint8_t* row(int y) const { return data + y * stride; }
  [[nodiscard]] int64_t count() const { return int64_t{width} * height; }
  [[nodiscard]] Pixels part(const Region& region) const;
  [[nodiscard]] SampleView samples() const;
  /// (H, W, C).
  [[nodiscard]] Tensor tensor() const;
};

/// Each operation reads the current picture and writes the next, in two buffers that take turns.
/// A gray picture stays one channel for as long as it can, even where the plan sees three. Use one
/// per thread.
class Workspace {
 public:
  /// Kernels work on whole blocks of pixels, so a buffer has room for two more after its picture.
  static constexpr int block = 64;

  /// For the resize and the last write. A GPU is worth its trip only for a batch.
  explicit Workspace(const Schedule& schedule = {})
      : schedule_(device_for(schedule.kind).is_cpu() ? schedule : Schedule()) {}

  /// The caller's pixels, which are never written to.
  void start(const Pixels& picture);
  /// Frees the buffers that are larger.
  void trim(size_t bytes);

  [[nodiscard]] const Pixels& picture() const { return picture_; }
  /// Shows a part of the same pixels, or the same pixels upside down.
  void show(const Pixels& view) { picture_ = view; }
  /// The picture without gaps between its rows, and with room after it.
  Pixels dense();
  /// The same, for a kernel that takes only bytes. Throws for 16-bit samples.
  Pixels dense_bytes();

  /// Becomes the picture, and has its type. The one before it lasts until the next call.
  Pixels next(int width, int height, int channels);
  /// Like next(), but the picture stays what it is.
  Pixels scratch(int width, int height, int channels, DType dtype = DType::u8);
  /// The coming next() gives `destination`, if that has the shape asked for. No room follows it.
  void aim_at(const Pixels& destination) { destination_ = destination; }
  /// Makes a scratch() the picture.
  void keep(const Pixels& scratch);

  [[nodiscard]] const Schedule& schedule() const { return schedule_; }

  template <typename... Argument>
  void run(Variants variants, const Argument*... arguments) const {
    detail::run_variant(choose_variant(variants, {ScheduleKind::simd, schedule_.isa}), {},
                        arguments...);
  }

  /// What the latest resize ran, and why.
  std::optional<Pick> resized_by;

 private:
  Schedule schedule_;
  Pixels picture_;
  Pixels destination_;
  std::array<ImageBuffer, 2> buffers_;
  size_t spare_ = 0;
  bool is_ours_ = false;
};

inline int64_t in_whole_blocks(int64_t count) {
  return (count + Workspace::block - 1) / Workspace::block * Workspace::block;
}

/// A dense picture as one run of pixels, for a kernel.
inline detail::Buffer as_blocks(const Pixels& dense) {
  return {dense.data, {{dense.channels, 1}, {in_whole_blocks(dense.count()), dense.channels}}};
}

}  // namespace calotype
