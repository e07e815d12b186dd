#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "calotype/core/luma.h"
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
GpuTaps make_gpu_taps(const ResizeSpec& spec);

struct BatchImage {
  /// Strides count samples.
  struct Axis {
    int64_t size;
    int64_t stride;

    [[nodiscard]] int64_t reach() const { return (size - 1) * stride; }
  };

  /// Only the address is used, which may be one on a device.
  const uint8_t* data;
  Axis rows;
  Axis columns;
  Axis channels;
  LumaWeights luma;
  const GpuTaps* taps;

  /// Whether the kernel can take its strides.
  [[nodiscard]] bool has_short_rows() const {
    return columns.stride >= 0 && columns.reach() + std::abs(channels.reach()) <= most_row_reach;
  }
};

/// All that the generator takes, but the output. A table of 2^31 entries or more is of no use.
class BatchTable {
 public:
  /// An image with more channels than the output's `channels` is RGB, and turns gray.
  BatchTable(std::span<const BatchImage> images, DType dtype, int64_t channels);

  std::vector<int32_t> table;
  /// The images' memory reaches from here to `last` samples further on.
  const uint8_t* lowest = nullptr;
  int64_t last = 0;
  int32_t most_x_taps = 1;
  int32_t most_y_taps = 1;
  int32_t shared_rows = 0;
  bool turns_gray = false;

 private:
  void describe(size_t n, const BatchImage& image, int sample_bytes, bool to_gray);

  std::map<const GpuTaps*, int32_t> places_;
};

}  // namespace calotype::detail
