#pragma once

#include <optional>
#include <span>

#include "runtime/images/picture_reader.h"
#include "runtime/images/remarks.h"
#include "runtime/images/row_maker.h"
#include "runtime/images/transform.h"

// The one way from an encoded image to a row.
namespace calotype {

/// Takes one image after another from encoded bytes to a row: it decodes, turns upright, crops,
/// resizes and normalises. Use one per thread.
///
/// Errors give the cause, and leave the source's name to the caller. The worker stays usable.
class ImageWorker {
 public:
  ImageWorker(const ImageSettings& settings, MemoryBudget& budget)
      : settings_(settings), reader_(settings, budget) {}

  /// Works on the CPU. The row lasts until the next call.
  std::span<const uint8_t> make_row(ByteSource& source, ChooseTransform choose = no_transform);

  /// Stops before the resize, for a caller that resizes elsewhere. Pixels that the recipe's filter
  /// does not read are unspecified.
  void decode(ByteSource& source, PictureSink sink, ChooseTransform choose = no_transform);

  /// Gives `use` the crop's own pixels, whatever the recipe's size. If an earlier call has read
  /// this file without an error, `is_known_whole` spares decoding what lies below the crop.
  void decode_crop(ByteSource& source, ChooseTransform choose, bool is_known_whole,
                   FunctionRef<void(const ImageView&)> use);

  /// Of the latest image.
  [[nodiscard]] Remarks remarks() const {
    return remarks_on(reader_.facts().header, settings_.recipe);
  }

  /// For whole pictures, and for the facts and times of the decoding.
  [[nodiscard]] PictureReader& reader() { return reader_; }
  /// Empty until a row has been made.
  [[nodiscard]] const std::optional<RowMaker>& row_maker() const { return row_maker_; }

 private:
  ImageSettings settings_;
  PictureReader reader_;
  std::optional<RowMaker> row_maker_;
};

}  // namespace calotype
