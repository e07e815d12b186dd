#include "runtime/portable/lanes/stage.h"

#include <algorithm>
#include <memory>
#include <new>

#include "runtime/portable/lanes/filters.h"
#include "runtime/portable/scratch.h"

namespace calotype::detail::lanes {
namespace {

/// Reading past a row's end does no harm, since those taps have no weight. Reading past the
/// picture's end might, so its last rows are copied to where there is room.
class RowReader {
 public:
  RowReader(const ImageView& picture, int64_t reach)
      : picture_(picture),
        end_(std::max(picture.row(0), picture.row(picture.height - 1)) + picture.row_bytes()),
        reach_(reach) {}

  /// It lasts until the next call with the same `slot`, of row_count.
  const uint8_t* row(int y, int slot) {
    const uint8_t* const row = picture_.row(y);
    return end_ - row >= reach_ ? row : copy_of(row, slot);
  }

 private:
  const uint8_t* copy_of(const uint8_t* row, int slot) {
    if (!copies_) {
      copies_.reset(allocate_scratch(row_count * reach_));
    }
    if (!copies_) {
      throw std::bad_alloc();
    }
    uint8_t* const copy = static_cast<uint8_t*>(copies_.get()) + slot * reach_;
    std::fill(std::copy_n(row, picture_.row_bytes(), copy), copy + reach_, 0);
    return copy;
  }

  ImageView picture_;
  const uint8_t* end_;
  int64_t reach_;
  std::unique_ptr<void, ReleaseScratch> copies_;
};

ImageView view_of(const halide_buffer_t& buffer) {
  const int size = buffer.type.bytes();
  return {buffer.host, buffer.dim[0].extent, buffer.dim[1].extent, size,
          ptrdiff_t{buffer.dim[1].stride} * size};
}

}  // namespace

int Stage::filter_band(const halide_buffer_t& gray, const halide_buffer_t& band) const try {
  RowReader reader(source.data == nullptr ? view_of(gray) : source, tables.reach);
  const RowFilter filter =
      tables.sums == Sums::nearest ? picking_filter(tables) : summing_filter(tables);
  const ptrdiff_t stride = view_of(band).stride;
  const int height = band.dim[1].extent;
  for (int first = 0; first < height; first += row_count) {
    Rows next{};
    for (int k = 0; k < row_count; ++k) {
      const int y = std::min(first + k, height - 1);
      const int place = band.dim[1].min + y;
      next.from[k] =
          reader.row(source.data == nullptr ? place - gray.dim[1].min
                                            : rows[std::min<size_t>(place, rows.size() - 1)],
                     k);
      next.to[k] = band.host + y * stride;
    }
    filter(tables, next);
  }
  return halide_error_code_success;
} catch (const std::bad_alloc&) {
  return halide_error_code_out_of_memory;
}

void Stage::pick_rows(std::span<const int32_t> places, const MutableImageView& output) const {
  RowReader reader(source, tables.reach);
  const RowFilter filter = picking_filter(tables);
  const auto repeats = [&](int y) { return y < output.height && places[y] == places[y - 1]; };
  for (int y = 0; y < output.height;) {
    const int first = y;
    Rows next{};
    for (int k = 0; k < row_count; ++k) {
      const int made = std::min(y, output.height - 1);
      next.from[k] = reader.row(rows[places[made]], k);
      next.to[k] = output.row(made);
      for (y = made + 1; repeats(y);) {
        ++y;
      }
    }
    filter(tables, next);
    for (int copied = first + 1; copied < y; ++copied) {
      if (repeats(copied)) {
        std::copy_n(output.row(copied - 1), output.row_bytes(), output.row(copied));
      }
    }
  }
}

void Stage::blend_rows(const AxisTable& down, int top, const MutableImageView& output) const {
  RowReader reader(source, tables.reach);
  const RowFilter filter = fused_filter(tables);
  Rows next{};
  next.output_bytes = static_cast<ptrdiff_t>(output.row_bytes());
  for (int first = 0; first < output.height; first += row_count / 2) {
    for (int k = 0; k < row_count; ++k) {
      const int y = std::min(first + k / 2, output.height - 1);
      const size_t place = down.first[top + y] + k % 2;
      next.from[k] = reader.row(rows[std::min(place, rows.size() - 1)], k);
      next.weights[k] = down.of(top + y)[k % 2];
      next.to[k / 2] = output.row(y);
    }
    filter(tables, next);
  }
}

bool pays_to_fuse(const ResizeTables& tables) {
  // Fused, a source row that two outputs share is filtered twice. A quarter more still pays.
  return (tables.method == "linear" || tables.method == "real") && tables.x.taps == 2 &&
         tables.y.taps == 2 && 8 * tables.y.first.size() <= 5 * tables.source_rows.size();
}

}  // namespace calotype::detail::lanes

extern "C" int calotype_shuffle_rows(const calotype::detail::lanes::Stage* stage,
                                     const halide_buffer_t* gray, const halide_buffer_t* band) {
  return stage->filter_band(*gray, *band);
}
