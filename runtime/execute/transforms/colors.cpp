#include "runtime/execute/transforms/colors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/execute/operations.h"
#include "runtime/execute/transforms/family.h"

namespace calotype {
namespace {

using detail::Buffer;
using Histogram = std::array<int64_t, 256>;

Buffer as_bytes(const Pixels& dense) {
  return {dense.data, {{in_whole_blocks(dense.count() * dense.channels), 1}}};
}

Pixels next_like(const Pixels& picture, Workspace& workspace) {
  return workspace.next(picture.width, picture.height, picture.channels);
}

/// Saturation and hue leave a gray picture as it is.
void recolor(Variants kernel, float amount, Workspace& workspace) {
  if (workspace.picture().channels == 3) {
    const Pixels from = workspace.dense_bytes();
    workspace.run(kernel, as_blocks(from).raw(), &amount,
                  as_blocks(next_like(from, workspace)).raw());
  }
}

uint8_t mean_gray(Workspace& workspace) {
  Pixels gray = workspace.dense_bytes();
  if (gray.channels == 3) {
    gray = workspace.scratch(gray.width, gray.height, 1);
    write_gray(workspace.picture(), gray, workspace);
  }
  // A row's sum fits 32 bits, which the compiler turns into vectors well.
  int64_t sum = 0;
  for (int y = 0; y < gray.height; ++y) {
    sum += std::accumulate(gray.row(y), gray.row(y) + gray.width, uint32_t{0});
  }
  return static_cast<uint8_t>((2 * sum + gray.count()) / (2 * gray.count()));
}

void blend(uint8_t base, float factor, Workspace& workspace) {
  static const Variants kernel = variants_of("blend", "u8", "");
  const Pixels from = workspace.dense_bytes();
  workspace.run(kernel, as_bytes(from).raw(), &base, &factor,
                as_bytes(next_like(from, workspace)).raw());
}

/// The outermost pixels stay as they are.
void sharpen(float factor, Workspace& workspace) {
  static const Variants kernel = variants_of("sharpen", "u8", "");
  if (std::min(workspace.picture().width, workspace.picture().height) < 3) {
    return;
  }
  const Pixels from = workspace.dense_bytes();
  const Pixels to = next_like(from, workspace);
  const int32_t pixel = from.channels;
  const auto row = static_cast<int32_t>(from.stride);
  const int64_t inner = in_whole_blocks(int64_t{row} * (from.height - 2));
  workspace.run(kernel, Buffer(from.data, {{inner + int64_t{2} * (row + pixel), 1}}).raw(), &pixel,
                &row, &factor, Buffer(to.row(1) + pixel, {{inner, 1}}).raw());
  for (int y = 0; y < from.height; ++y) {
    const int edge = y == 0 || y == from.height - 1 ? row : pixel;
    std::copy_n(from.row(y), edge, to.row(y));
    std::copy_n(from.row(y) + row - edge, edge, to.row(y) + row - edge);
  }
}

void mask_bits(uint8_t kept, int16_t first_inverted, Workspace& workspace) {
  static const Variants kernel = variants_of("mask_bits", "u8", "");
  const Pixels from = workspace.dense_bytes();
  workspace.run(kernel, as_bytes(from).raw(), &kept, &first_inverted,
                as_bytes(next_like(from, workspace)).raw());
}

ByteTable unchanged_bytes() {
  ByteTable table{};
  std::iota(table.begin(), table.end(), 0);
  return table;
}

std::pair<int, int> lowest_and_highest(const Histogram& counts) {
  const auto occurs = [](int64_t count) { return count > 0; };
  return {std::ranges::find_if(counts, occurs) - counts.begin(),
          counts.rend() - std::ranges::find_if(counts.rbegin(), counts.rend(), occurs) - 1};
}

ByteTable stretched(const Histogram& counts) {
  ByteTable table = unchanged_bytes();
  const auto [lowest, highest] = lowest_and_highest(counts);
  const double scale = 255.0 / std::max(highest - lowest, 1);
  for (int byte = lowest; byte <= highest && lowest < highest; ++byte) {
    table[byte] = static_cast<uint8_t>(byte * scale - lowest * scale);
  }
  return table;
}

ByteTable equalized(const Histogram& counts) {
  ByteTable table = unchanged_bytes();
  const int highest = lowest_and_highest(counts).second;
  const int64_t step = std::accumulate(counts.begin(), counts.begin() + highest, int64_t{0}) / 255;
  int64_t below = step / 2;
  for (int byte = 0; byte <= highest && step > 0; below += counts[byte++]) {
    table[byte] = static_cast<uint8_t>(std::min<int64_t>(below / step, 255));
  }
  return table;
}

void apply_tables(std::array<ByteTable, 3> tables, Workspace& workspace) {
  static const Variants kernel = variants_of("look_up", "u8", "");
  const Pixels from = workspace.dense_bytes();
  const auto as_run = [&](const uint8_t* data) {
    return Buffer(data, {{3 * in_whole_blocks((from.count() * from.channels + 2) / 3), 1}});
  };
  workspace.run(kernel, as_run(from.data).raw(),
                Buffer(tables.data(), DType::u8, {{sizeof(tables), 1}}).raw(),
                as_run(next_like(from, workspace).data).raw());
}

/// Gives each channel the table that `table_for` makes of the channel's histogram.
void remap(ByteTable (*table_for)(const Histogram&), Workspace& workspace) {
  const Pixels from = workspace.dense_bytes();
  // Gray too is counted in three turns, since equal neighbours would wait for each other.
  const int64_t bytes = from.count() * from.channels;
  std::array<Histogram, 3> counts{};
  int64_t at = 0;
  for (; at + 3 <= bytes; at += 3) {
    ++counts[0][from.data[at]];
    ++counts[1][from.data[at + 1]];
    ++counts[2][from.data[at + 2]];
  }
  for (; at < bytes; ++at) {
    ++counts[0][from.data[at]];
  }
  for (int byte = 0; byte < 256 && from.channels == 1; ++byte) {
    counts[0][byte] += counts[1][byte] + counts[2][byte];
  }
  std::array<ByteTable, 3> tables{};
  for (int c = 0; c < 3; ++c) {
    tables[c] = c < from.channels ? table_for(counts[c]) : tables[0];
  }
  apply_tables(tables, workspace);
}

void apply_change(ColorChange change, double amount, Workspace& workspace) {
  static const Variants saturation = variants_of("recolor", "u8", "saturation");
  static const Variants hue = variants_of("recolor", "u8", "hue");
  const auto factor = static_cast<float>(amount);
  switch (change) {
    case ColorChange::brightness:
      blend(0, factor, workspace);
      break;
    case ColorChange::contrast:
      blend(mean_gray(workspace), factor, workspace);
      break;
    case ColorChange::saturation:
      recolor(saturation, factor, workspace);
      break;
    case ColorChange::sharpness:
      sharpen(factor, workspace);
      break;
    case ColorChange::hue:
      recolor(hue, static_cast<float>(static_cast<int>(amount * 255) & 255), workspace);
      break;
    case ColorChange::posterize:
      mask_bits(static_cast<uint8_t>(0xff00 >> static_cast<int>(amount)), 256, workspace);
      break;
    case ColorChange::solarize:
      mask_bits(0xff, static_cast<int16_t>(std::ceil(amount)), workspace);
      break;
    case ColorChange::autocontrast:
      remap(stretched, workspace);
      break;
    case ColorChange::equalize:
      remap(equalized, workspace);
      break;
  }
}

TransformStep grayscale_step(const Members& given, Chain& /*chain*/) {
  const int channels = given.whole("channels");
  require_that(channels == 1 || channels == 3, "Grayscale gives 1 or 3 channels");
  return [channels](const Draws& draws) { draws.plan.make_gray(channels); };
}

TransformStep random_grayscale_step(const Members& given, Chain& /*chain*/) {
  return [p = given.probability()](Draws& draws) {
    if (draws.toss(p)) {
      draws.plan.make_gray(draws.plan.channels());
    }
  };
}

TransformStep jitter_step(const Members& given, Chain& /*chain*/) {
  // In the order of ColorChange.
  static constexpr std::array names = {"brightness", "contrast", "saturation", "hue"};
  std::array<std::optional<Range>, 4> ranges;
  for (size_t k = 0; k < ranges.size(); ++k) {
    if (!given[names[k]].is_null()) {
      ranges[k] = k < 3 ? given.range(names[k], 0, 1e6) : given.range(names[k], -0.5, 0.5);
    }
  }
  return [ranges](Draws& draws) {
    std::array<size_t, 4> order = {0, 1, 2, 3};
    draws.random.shuffle(order);
    draws.note("order", order);
    std::array<double, 4> amounts{};
    for (size_t k = 0; k < ranges.size(); ++k) {
      const std::optional<Range>& range = ranges[k];
      amounts[k] = range ? draws.number(*range) : 0;
      draws.note(names[k], range ? Json(amounts[k]) : Json());
    }
    for (const size_t k : order) {
      if (ranges[k]) {
        change_color(draws.plan, static_cast<ColorChange>(k), amounts[k]);
      }
    }
  };
}

}  // namespace

void change_color(Plan& plan, ColorChange change, double amount) {
  plan.adjust([change, amount](Workspace& workspace) { apply_change(change, amount, workspace); });
}

void look_up(Plan& plan, const ByteTable& table) {
  // The tables of solarize, invert and posterize need no lookups.
  const uint8_t kept = table.front() | table.back() | table[127] | table[128];
  int16_t first_inverted = 0;
  while (first_inverted < 256 && table[first_inverted] == (first_inverted & kept)) {
    ++first_inverted;
  }
  for (int byte = first_inverted; byte < 256; ++byte) {
    if (table[byte] != (~byte & kept)) {
      plan.adjust(
          [table](Workspace& workspace) { apply_tables({table, table, table}, workspace); });
      return;
    }
  }
  plan.adjust([=](Workspace& workspace) { mask_bits(kept, first_inverted, workspace); });
}

Family color_transforms() {
  static constexpr auto kinds = std::to_array<TransformKind>({
      {"Grayscale", computes_pixels | is_fixed, grayscale_step},
      {"RandomGrayscale", computes_pixels, random_grayscale_step},
      {"ColorJitter", computes_pixels, jitter_step},
  });
  return kinds;
}

}  // namespace calotype
