#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "calotype/ops/filter.h"
#include "runtime/portable/resize_batch_layout.h"
#include "runtime/portable/resize_shape.h"

// Builds the table that the generator resize_batch reads.
namespace calotype::detail {

/// The part of the table that images of one size share.
struct GpuTaps {
  std::string_view method;
  /// Those from x_taps_field on. The lists' places count from the start of `lists`.
  std::array<int32_t, image_fields> fields{};
  std::vector<int32_t> lists;
  /// The most rows that a tile reads.
  int32_t tile_rows_read = 0;

  [[nodiscard]] size_t size() const { return lists.size(); }

  void add_list(ImageField field, std::span<const int32_t> list) {
    fields[field] = static_cast<int32_t>(lists.size());
    lists.insert(lists.end(), list.begin(), list.end());
  }
};

/// One launch has one method, so each filter keeps to its own whatever the sizes.
GpuTaps make_gpu_taps(Filter filter, const ResizeShape& shape);

struct BatchImage {
  /// Only its address is used, which may be one on a device.
  ImageView pixels;
  LumaWeights luma;
  const GpuTaps* taps;
};

/// All that the generator takes, but the output. A table of 2^31 entries or more is of no use.
class BatchTable {
 public:
  explicit BatchTable(std::span<const BatchImage> images);

  std::vector<int32_t> table;
  /// The images' memory reaches from here to `last` bytes further on.
  const uint8_t* lowest = nullptr;
  int64_t last = 0;
  int32_t most_x_taps = 1;
  int32_t most_y_taps = 1;
  int32_t shared_rows = 0;
  bool all_gray = true;

 private:
  void describe(size_t n, const BatchImage& image);

  std::map<const GpuTaps*, int32_t> places_;
};

}  // namespace calotype::detail
