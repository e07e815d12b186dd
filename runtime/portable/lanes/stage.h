#pragma once

#include <HalideRuntime.h>

#include <algorithm>
#include <span>

#include "calotype/core/image.h"
#include "runtime/portable/lanes/tables.h"
#include "runtime/portable/resize_arguments.h"

// The resize's horizontal pass by byte shuffles. Halide cannot shuffle by indices that are known
// only at run time, so the vector schedules call this pass as their extern stage
// `calotype_shuffle_rows`.
namespace calotype::detail::lanes {

struct Stage {
  const Tables& tables;
  /// Read in place, at `rows`. Without data, the rows come from the pipeline, as its gray.
  ImageView source;
  std::span<const int32_t> rows;

  /// Filters the rows that a band asks for. Returns one of Halide's error codes.
  [[nodiscard]] int filter_band(const halide_buffer_t& gray, const halide_buffer_t& band) const;

  /// For `nearest`, which has no vertical sums and so needs no pipeline: fills `output` from the
  /// source. `places` has each output row's entry of `rows`.
  void pick_rows(std::span<const int32_t> places, const MutableImageView& output) const;

  /// Both passes in one loop, also without a pipeline. `output` starts at the row `top` of `down`.
  void blend_rows(const AxisTable& down, int top, const MutableImageView& output) const;
};

/// Whether blend_rows() can do this resize, and is the faster way.
bool pays_to_fuse(const ResizeTables& tables);

/// A whole resize by a variant that calls the stage.
struct Resize {
  const ResizeTables& tables;
  const Tables& lanes;
  DType dtype;
  LumaWeights luma;
  bool is_parallel;

  /// `call` runs the variant, and `spread(count, task)` runs numbered tasks on the threads.
  template <typename Call, typename Spread>
  void run(const Call& call, const Spread& spread, const ImageView& source,
           const MutableImageView& output) const {
    const bool in_place =
        source.channels == lanes.pixel_bytes && output.channels == source.channels;
    const Stage stage{lanes, in_place ? source : ImageView(), tables.source_rows};
    const ColumnGroups unused;
    const ResizeArguments arguments{tables, unused, &stage, dtype, luma};
    const bool picks = lanes.sums == Sums::nearest;
    if (!in_place) {
      arguments.resize_by_planes(call, source, output);
      return;
    }
    if (!picks && !pays_to_fuse(tables)) {
      arguments.resize_plane(call, as_one_plane(source), 0, 1, as_one_plane(output));
      return;
    }
    const int height = is_parallel ? band_rows : output.height;
    const auto fill_band = [&](int number) {
      const int top = number * height;
      const MutableImageView band{output.row(top), output.width,
                                  std::min(height, output.height - top), output.channels,
                                  output.stride};
      picks ? stage.pick_rows(std::span(tables.y.first).subspan(top), band)
            : stage.blend_rows(tables.y, top, band);
    };
    height < output.height ? spread((output.height - 1) / height + 1, fill_band) : fill_band(0);
  }

 private:
  static constexpr int band_rows = 32;

  [[nodiscard]] ImageView as_one_plane(const ImageView& view) const {
    const int size = size_of(dtype);
    return {view.data, view.width * (view.channels / size), view.height, size, view.stride};
  }
};

}  // namespace calotype::detail::lanes
