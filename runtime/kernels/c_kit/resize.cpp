#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "calotype_config.h"
#include "runtime/kernels/c_kit/calls.h"
#include "runtime/portable/lanes/stage.h"
#include "runtime/portable/picture_rules.h"
#include "runtime/portable/resize_arguments.h"
#include "runtime/portable/resize_batch_table.h"

namespace calotype::standalone {
namespace {

/// Made by the first thread that asks for it.
template <typename Value>
class MadeOnce {
 public:
  template <typename Make>
  const Value& get(const Make& make) const {
    std::call_once(once_, [&] { value_ = make(); });
    return value_;
  }

 private:
  mutable std::once_flag once_;
  mutable Value value_;
};

/// One run of the kernel.
class Pass {
 public:
  explicit Pass(const detail::ResizeSpec& spec)
      : spec_(spec), tables_(detail::make_resize_tables(detail::simplified(spec))) {
    if (CALOTYPE_HAS_CUDA || CALOTYPE_HAS_OPENCL) {
      taps_ = detail::make_gpu_taps(spec);
    }
  }

  void run(const ImageView& source, const MutableImageView& output, const char* schedule) const {
    const size_t bytes =
        source.row_bytes() * tables_.source_rows.size() + output.row_bytes() * output.height;
    const bool halves = detail::halves({spec_.shape, spec_.filter, DType::u8, output.channels});
    const std::string_view method = CALOTYPE_WIDTH > 0 ? "baked" : tables_.method;
    const Variant* variant =
        find_variant("resize", "u8", halves ? "halve" : method, schedule,
                     std::cmp_greater_equal(bytes, detail::least_parallel_resize_bytes));
    if (variant != nullptr && !variant->is_for_gpu()) {
      run_on_cpu(*variant, halves, source, output);
      return;
    }
    // A GPU may go by another method.
    variant = find_variant("resize", "u8", taps_.method, schedule, false);
    if (variant == nullptr || !variant->is_for_gpu()) {
      fail_as_missing("resize by " + std::string(name(spec_.filter)), schedule);
    }
    run_on_gpu(*variant, source, output);
  }

 private:
  void run_on_cpu(const Variant& variant, bool halves, const ImageView& source,
                  const MutableImageView& output) const {
    const auto call = [&](const auto*... arguments) { Operands(variant).run(arguments...); };
    if (halves) {
      detail::with_halving_arguments(source, output, DType::u8, cvtcolor_weights, call);
      return;
    }
#if CALOTYPE_SHUFFLES
    if (variant.schedule != "scalar") {
      const auto& lanes = lanes_.at(output.channels - 1).get([&] {
        return detail::lanes::make_tables(tables_, DType::u8, output.channels);
      });
      const auto spread = [](int count, const auto& task) { run_tasks(count, task); };
      detail::lanes::Resize{tables_, lanes, DType::u8, cvtcolor_weights,
                            variant.schedule == "parallel"}
          .run(call, spread, source, output);
      return;
    }
#endif
    const auto& groups = groups_.get([&] { return detail::make_column_groups(tables_); });
    detail::ResizeArguments{tables_, groups, nullptr, DType::u8, cvtcolor_weights}.resize_by_planes(
        call, source, output);
  }

  void run_on_gpu(const Variant& variant, const ImageView& source,
                  const MutableImageView& output) const {
    const detail::BatchImage image{source.data,
                                   {source.height, source.stride},
                                   {source.width, source.channels},
                                   {source.channels, 1},
                                   cvtcolor_weights,
                                   &taps_};
    const detail::BatchTable batch(std::array{image}, DType::u8, output.channels);
    const Buffer whole(batch.lowest, {{batch.last + 1, 1}});
    const Buffer windows = detail::windows_over(batch.lowest, DType::u8, batch.last);
    const Buffer described(batch.table.data(), {{std::ssize(batch.table), 1}});
    // Halide's GPU runtimes take no negative stride.
    const auto row_bytes = static_cast<int64_t>(output.row_bytes());
    std::vector<uint8_t> dense(row_bytes * output.height);
    const Buffer to(dense.data(), {{output.width, output.channels},
                                   {output.height, row_bytes},
                                   {output.channels, 1},
                                   {1, std::ssize(dense)}});
    Operands operands(variant);
    detail::with_batch_arguments(batch, operands.input(windows, whole), operands.input(described),
                                 operands.output(to),
                                 [&](const auto*... arguments) { operands.run(arguments...); });
    for (int y = 0; y < output.height; ++y) {
      std::copy_n(&dense[y * row_bytes], row_bytes, output.row(y));
    }
  }

  detail::ResizeSpec spec_;
  detail::ResizeTables tables_;
  MadeOnce<detail::ColumnGroups> groups_;
  /// For each number of channels.
  std::array<MadeOnce<detail::lanes::Tables>, detail::lanes::most_channels> lanes_;
  detail::GpuTaps taps_;
};

Filter filter_named(const char* text) {
  const std::string_view given = text == nullptr ? "" : text;
  const size_t place = std::ranges::find(filter_names, given) - filter_names.begin();
  require(place < filter_names.size(),
          "the filter must be one such as linear, area or pil-bicubic");
  return static_cast<Filter>(place);
}

void check_picture(const ImageView& picture) {
  const detail::PictureFault fault = detail::fault_of(picture);
  require(fault != detail::PictureFault::no_pixels, "a picture is NULL");
  require(fault != detail::PictureFault::stride_too_short, "a stride is shorter than a row");
  require(fault != detail::PictureFault::too_large, "a picture has over 2 GiB");
}

}  // namespace
}  // namespace calotype::standalone

using namespace calotype;
using namespace calotype::standalone;

struct calotype_resizer {  // NOLINT(readability-identifier-naming): C's name
  /// Their sizes, without pixels.
  ImageView source;
  MutableImageView output;
  std::list<Pass> passes = {};
};

calotype_resizer* calotype_resizer_new(const char* filter, int source_width, int source_height,
                                       int width, int height) try {
  const Filter chosen = filter_named(filter);
  const auto [least, most] = std::minmax({source_width, source_height, width, height});
  require(least >= 1 && most <= max_image_side, "a side must have 1 to 2^24 pixels");
  require(!detail::is_too_large(source_width, source_height, source_width) &&
              !detail::is_too_large(width, height, width),
          "a picture has over 2 GiB");
  const std::array baked = {CALOTYPE_SOURCE_WIDTH, CALOTYPE_SOURCE_HEIGHT, CALOTYPE_WIDTH,
                            CALOTYPE_HEIGHT};
  if (CALOTYPE_WIDTH > 0 && baked != std::array{source_width, source_height, width, height}) {
    throw Failure{CALOTYPE_NOT_GENERATED, "other sizes were baked in; see calotype_config.h"};
  }
  if (const std::string_view only = CALOTYPE_FILTER; !only.empty() && name(chosen) != only) {
    throw Failure{CALOTYPE_NOT_GENERATED, "the filter " CALOTYPE_FILTER " was baked in"};
  }
  auto resizer = std::make_unique<calotype_resizer>(
      calotype_resizer{{nullptr, source_width, source_height}, {nullptr, width, height}});
  const detail::ResizeShape shape(source_width, source_height, width, height);
  const bool takes_two = detail::goes_vertical_first(chosen, shape);
  if (takes_two) {
    resizer->passes.emplace_back(detail::ResizeSpec{shape.only_down(), chosen});
  }
  resizer->passes.emplace_back(detail::ResizeSpec{takes_two ? shape.only_across() : shape, chosen});
  return resizer.release();
} catch (...) {
  report_failure();
  return nullptr;
}

// NOLINTNEXTLINE(misc-const-correctness): as free() has it
void calotype_resizer_free(calotype_resizer* resizer) {
  delete resizer;
}

namespace {

/// The views have their data, channels and strides, and get their sizes here.
void resize_with(const calotype_resizer* resizer, ImageView from, MutableImageView to,
                 const char* schedule) {
  require(resizer != nullptr, "the resizer is NULL");
  std::tie(from.width, from.height) = std::pair(resizer->source.width, resizer->source.height);
  std::tie(to.width, to.height) = std::pair(resizer->output.width, resizer->output.height);
  check_picture(from);
  check_picture(to);
  require(!detail::overlap(from, to), "the output overlaps the source");
  std::vector<uint8_t> between;
  if (resizer->passes.size() == 2) {
    between.resize(size_t{1} * from.width * to.height * to.channels);
    const MutableImageView shortened{between.data(), from.width, to.height, to.channels};
    resizer->passes.front().run(from, shortened, schedule);
    from = shortened;
  }
  resizer->passes.back().run(from, to, schedule);
}

}  // namespace

// NOLINTBEGIN(readability-non-const-parameter): `out` is written
calotype_status calotype_resize(const calotype_resizer* resizer, const uint8_t* source,
                                int channels, ptrdiff_t source_stride, uint8_t* out,
                                ptrdiff_t out_stride, const char* schedule) try {
  require(channels == 1 || channels == 3, "a picture has 1 or 3 channels");
  resize_with(resizer, {source, 0, 0, channels, source_stride}, {out, 0, 0, 1, out_stride},
              schedule);
  return CALOTYPE_OK;
} catch (...) {
  return report_failure();
}

calotype_status calotype_resize_channels(const calotype_resizer* resizer, const uint8_t* source,
                                         int channels, ptrdiff_t source_stride, uint8_t* out,
                                         ptrdiff_t out_stride, const char* schedule) try {
  require(channels >= 1 && channels <= 4, "a picture has 1 to 4 channels");
  resize_with(resizer, {source, 0, 0, channels, source_stride}, {out, 0, 0, channels, out_stride},
              schedule);
  return CALOTYPE_OK;
} catch (...) {
  return report_failure();
}
// NOLINTEND(readability-non-const-parameter)
