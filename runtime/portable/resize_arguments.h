#pragma once

#include <memory>
#include <new>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "runtime/portable/halide_buffer.h"
#include "runtime/portable/resize_batch_table.h"
#include "runtime/portable/resize_groups.h"
#include "runtime/portable/scratch.h"

// Binds the arguments of the resize's generators, for the library and the C kit.
namespace calotype::detail {

/// What the generator `resize` takes beside the pixels.
struct ResizeArguments {
  const ResizeTables& tables;
  /// A variant reads either the groups, or with `shuffles` calls the stage.
  const ColumnGroups& groups;
  const void* stage;
  DType dtype;
  LumaWeights luma;

  /// Calls `call` with a pointer to each input and output, in order. `source` is (channel, x, y),
  /// and `output` is (x, y).
  template <typename Call>
  void pass_to(const Call& call, const Buffer& source, const Buffer& output) const {
    const auto list = [](const std::vector<int32_t>& entries) {
      return Buffer(entries.data(), {{std::ssize(entries), 1}});
    };
    const int64_t columns = std::ssize(groups.first);
    const int64_t per_group = groups.weights_per_group;
    const std::initializer_list<Buffer::Dimension> x_shape = {
        {per_group, 1}, {columns, per_group}, {groups.count, columns * per_group}};
    const Buffer x_weights = tables.has_float_weights()
                                 ? Buffer(groups.float_weights.data(), x_shape)
                                 : Buffer(groups.whole_weights.data(), x_shape);
    const Buffer y_weights(tables.y.weights.data(),
                           {{tables.y.taps, 1}, {tables.y.outputs(), tables.y.taps}});
    call(source.raw(), &luma.red, &luma.blue, list(groups.first).raw(), x_weights.raw(),
         static_cast<const void*>(&stage), list(tables.source_rows).raw(),
         list(tables.y.first).raw(), y_weights.raw(), &tables.row_step, &tables.row_slack,
         &tables.between_shift, &tables.rounds_between, &tables.ties_to_even, &tables.area_scale,
         output.raw());
  }

  /// One call: from `depth` channels of the source, starting at `channel`, to a one-channel output.
  /// The views' channels count bytes. A depth of 3 asks for the gray of RGB.
  template <typename Call>
  void resize_plane(const Call& call, const ImageView& source, int channel, int depth,
                    const ImageView& output) const {
    const ptrdiff_t size = size_of(dtype);
    pass_to(call,
            {source.data + channel * size,
             dtype,
             {{depth, 1},
              {source.width, source.channels / size},
              {source.height, source.stride / size}}},
            {output.data, dtype, {{output.width, 1}, {output.height, output.stride / size}}});
  }

  /// Any number of channels, one at a time, or RGB to gray.
  template <typename Call>
  void resize_by_planes(const Call& call, const ImageView& source,
                        const MutableImageView& output) const {
    const int size = size_of(dtype);
    if (output.channels == size) {
      resize_plane(call, source, 0, source.channels / size, output);
      return;
    }
    MutableImageView plane{nullptr, output.width, output.height, size};
    const std::unique_ptr<void, ReleaseScratch> memory(
        allocate_scratch(plane.row_bytes() * plane.height));
    if (!memory) {
      throw std::bad_alloc();
    }
    plane.data = static_cast<uint8_t*>(memory.get());
    for (int channel = 0; channel < output.channels / size; ++channel) {
      resize_plane(call, source, channel, 1, plane);
      for (int byte = 0; byte < size; ++byte) {
        copy_byte_of_each_pixel(plane, byte, output, channel * size + byte);
      }
    }
  }

 private:
  static void copy_byte_of_each_pixel(const ImageView from, int byte, const MutableImageView to,
                                      int place) {
    for (int y = 0; y < to.height; ++y) {
      const uint8_t* read = from.row(y) + byte;
      uint8_t* written = to.row(y) + place;
      for (ptrdiff_t x = 0; x < to.width; ++x) {
        written[x * to.channels] = read[x * from.channels];
      }
    }
  }
};

/// Calls `call` with a pointer to each argument of the generator `halve`.
template <typename Call>
void with_halving_arguments(const ImageView& source, const ImageView& output, DType dtype,
                            const LumaWeights& luma, const Call& call) {
  const auto buffer_of = [dtype, size = size_of(dtype)](const ImageView& view) {
    const int depth = view.channels / size;
    return Buffer(view.data, dtype,
                  {{depth, 1}, {view.width, depth}, {view.height, view.stride / size}});
  };
  call(buffer_of(source).raw(), &luma.red, &luma.blue, buffer_of(output).raw());
}

/// The same for the generator `resize_batch`. `source` is windows_over() the batch's pixels, and
/// `table` holds the batch's table.
template <typename Call>
void with_batch_arguments(const BatchTable& batch, const halide_buffer_t* source,
                          const halide_buffer_t* table, const halide_buffer_t* output,
                          const Call& call) {
  const int32_t zero = 0;
  call(source, table, &batch.most_x_taps, &batch.most_y_taps, &batch.shared_rows, &batch.turns_gray,
       &zero, output);
}

}  // namespace calotype::detail
