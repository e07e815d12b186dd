#pragma once

#include <array>
#include <string_view>

#include "calotype/core/image.h"
#include "runtime/dispatch/variants.h"

// The picture that a sample's operations work on.
namespace calotype::augment {

/// Each operation reads the current picture and writes the next, in two buffers that take turns.
/// A gray picture stays one channel for as long as it can, even where the transforms see three.
class Canvas {
 public:
  /// Kernels work on whole blocks of pixels, so a buffer has room for two more after its picture.
  static constexpr int block = 64;

  explicit Canvas(Isa isa) : isa_(isa) {}

  /// The caller's pixels, which are never written to.
  void start(const ImageView& picture);
  /// Frees large buffers.
  void finish();

  [[nodiscard]] const ImageView& picture() const { return picture_; }
  /// Shows a part of the same pixels, or the same pixels upside down.
  void show(const ImageView& view) { picture_ = view; }
  /// The picture without gaps between its rows, and with room after it.
  ImageView dense();
  /// Becomes the picture. The one before it lasts until the next call.
  MutableImageView next(int width, int height, int channels);
  /// Like next(), but the picture stays what it is.
  MutableImageView scratch(int width, int height, int channels);

  [[nodiscard]] Schedule schedule() const { return {ScheduleKind::simd, isa_}; }

  template <typename... Argument>
  void run(Variants variants, const Argument*... arguments) const {
    detail::run_variant(choose_variant(variants, schedule()), {}, arguments...);
  }

 private:
  Isa isa_;
  ImageView picture_;
  std::array<ImageBuffer, 2> buffers_;
  size_t spare_ = 0;
  bool is_ours_ = false;
};

inline int64_t in_whole_blocks(int64_t count) {
  return (count + Canvas::block - 1) / Canvas::block * Canvas::block;
}

}  // namespace calotype::augment
