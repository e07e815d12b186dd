#pragma once

#include <vector>

#include "runtime/codecs/fast_path.h"
#include "runtime/codecs/jpeg/jpeg_plane.h"

// From a JPEG's coefficients to the needed pixels, a row of MCUs at a time.
namespace calotype::detail {

class JpegRows {
 public:
  /// False where libjpeg's upsampling, or its speed, is not matched.
  static bool can_make(const JpegFrame& frame, const FastPath& fast);

  /// The pixels are the frame's, with sides that are `reduction` times shorter. Of each row of MCUs
  /// it takes only the run that has needed pixels, unless the frame is progressive.
  JpegRows(const JpegFrame& frame, int reduction, const FastPath& fast);

  /// The run.
  [[nodiscard]] int first_mcu() const { return first_mcu_; }
  [[nodiscard]] int mcus() const { return mcus_; }
  /// The most that one call of transform() takes.
  [[nodiscard]] int mcus_at_once() const { return mcus_at_once_; }

  /// All are null if no pixel needs the row.
  [[nodiscard]] McuBlocks blocks_for(int mcu_row);

  /// For the run's MCUs from `done` on, once they are in those blocks. False if one is too extreme.
  [[nodiscard]] bool transform(int mcu_row, int done, int mcus);

  /// After the row's last transform(). Every row of MCUs gets a call, in order.
  void write_pixels(int mcu_row);

  [[nodiscard]] int last_needed_row() const { return last_needed_row_; }
  [[nodiscard]] bool has_all_needed_pixels() const { return next_row_ > last_needed_row_; }

 private:
  [[nodiscard]] int far_row(int y) const;
  void finish_chroma(JpegPlane& chroma, int mcu_row) const;
  void write_row(int y);

  const FastPath& fast_;
  std::vector<JpegPlane> planes_;
  int mcu_rows_;
  /// The pixels that share one sample of chroma.
  int chroma_across_ = 1;
  int chroma_down_ = 1;
  /// Whether libjpeg repeats the chroma's samples, and does not blend them.
  bool repeats_chroma_ = false;
  std::array<std::vector<uint8_t>, 2> repeated_;
  int first_mcu_ = 0;
  int mcus_ = 0;
  int mcus_at_once_ = 0;
  /// The run in pixels.
  int left_ = 0;
  int width_ = 0;
  int next_row_ = 0;
  int last_needed_row_ = 0;
};

}  // namespace calotype::detail
