#pragma once

#include <optional>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "runtime/portable/halide_buffer.h"
#include "runtime/portable/resize_batch_table.h"
#include "runtime/portable/resize_tables.h"

// Binds the arguments of the resize's generators, for the library and the C kit.
namespace calotype::detail {

/// Calls `call` with a pointer to each input and output of the generator `resize`, in order.
/// With a `channel`, that one of the source is resized, and not its gray.
template <typename Call>
void with_resize_arguments(const ResizeTables& tables, const ImageView& source,
                           const ImageView& output, const LumaWeights& luma, const Call& call,
                           std::optional<int> channel = std::nullopt) {
  const Buffer in(source.data + channel.value_or(0), {{channel ? 1 : source.channels, 1},
                                                      {source.width, source.channels},
                                                      {source.height, source.stride}});
  const Buffer out(output.data, {{output.width, 1}, {output.height, output.stride}});

  const int64_t columns = std::ssize(tables.x_first);
  const int64_t group_stride = columns * tables.weights_per_group;
  const std::initializer_list<Buffer::Dimension> x_shape = {{tables.weights_per_group, 1},
                                                            {columns, tables.weights_per_group},
                                                            {tables.x_groups, group_stride}};
  const std::initializer_list<Buffer::Dimension> y_shape = {{tables.y_taps, 1},
                                                            {output.height, tables.y_taps}};
  const bool area = tables.method == "area";
  const Buffer x_weights = area ? Buffer(tables.x_area_weights.data(), x_shape)
                                : Buffer(tables.x_weights.data(), x_shape);
  const Buffer y_weights = area ? Buffer(tables.y_area_weights.data(), y_shape)
                                : Buffer(tables.y_weights.data(), y_shape);

  const auto buffer_of = [](const std::vector<int32_t>& list) {
    return Buffer(list.data(), {{std::ssize(list), 1}});
  };
  call(in.raw(), &luma.red, &luma.blue, buffer_of(tables.x_first).raw(), x_weights.raw(),
       buffer_of(tables.source_rows).raw(), buffer_of(tables.y_first).raw(), y_weights.raw(),
       &tables.row_step, &tables.row_slack, &tables.between_shift, &tables.ties_to_even,
       &tables.area_scale, out.raw());
}

/// The same for the generator `resize_batch`. `source` is windows_over() the batch's pixels, and
/// `table` holds the batch's table.
template <typename Call>
void with_batch_arguments(const BatchTable& batch, const halide_buffer_t* source,
                          const halide_buffer_t* table, const halide_buffer_t* output,
                          const Call& call) {
  const int32_t zero = 0;
  call(source, table, &batch.most_x_taps, &batch.most_y_taps, &batch.shared_rows, &batch.all_gray,
       &zero, output);
}

}  // namespace calotype::detail
