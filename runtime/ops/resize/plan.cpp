#include "runtime/ops/resize/plan.h"

#include "calotype/core/thread_pool.h"
#include "runtime/ops/resize/lane_stage.h"
#include "runtime/ops/resize/recent_tables.h"
#include "runtime/portable/resize_arguments.h"

namespace calotype::detail {
namespace {

void pick_in_bands(const lanes::Stage& stage, std::span<const int32_t> places,
                   const MutableImageView& output, ScheduleKind kind) {
  constexpr int band_rows = 32;
  const int band = kind == ScheduleKind::parallel ? band_rows : output.height;
  parallel_for((output.height - 1) / band + 1, band < output.height ? threads() : 1,
               [&](size_t index, int /*slot*/) {
                 const int top = static_cast<int>(index) * band;
                 const int height = std::min(band, output.height - top);
                 stage.pick_rows(places.subspan(top), {output.row(top), output.width, height,
                                                       output.channels, output.stride});
               });
}

}  // namespace

const ResizePlan& ResizePlan::of(const ResizeSpec& spec) {
  return *recent_tables<make>(spec);
}

ResizePlan ResizePlan::make(const ResizeSpec& spec) {
  ResizePlan plan;
  plan.spec_ = simplified(spec);
  if (!halves(spec)) {
    plan.tables_ = make_resize_tables(plan.spec_);
  }
  plan.variants_ =
      variants_of("resize", name(plan.spec_.dtype), halves(spec) ? "halve" : plan.tables_.method);
  return plan;
}

void ResizePlan::run(const ImageView& source, const MutableImageView& output,
                     const LumaWeights& luma, const Schedule& schedule) const {
  const Variant& variant = choose_variant(variants_, schedule);
  const auto call = [&](const auto*... arguments) { run_variant(variant, {}, arguments...); };
  const DType dtype = spec_.dtype;
  if (tables_.method.empty()) {
    with_halving_arguments(source, output, dtype, luma, call);
    return;
  }
  if (!lanes::is_called_by(variant)) {
    const ColumnGroups& groups = groups_ ? *groups_ : groups_.emplace(make_column_groups(tables_));
    ResizeArguments{tables_, groups, nullptr, dtype, luma}.resize_by_planes(call, source, output);
    return;
  }
  const bool at_once = spec_.channels <= lanes::most_channels || tables_.method == "nearest";
  const bool in_place = at_once && source.channels == output.channels;
  if (!lanes_) {
    lanes_ = lanes::make_tables(tables_, dtype, at_once ? spec_.channels : 1);
  }
  const lanes::Stage stage{*lanes_, in_place ? source : ImageView(), tables_.source_rows};
  if (in_place && tables_.method == "nearest") {
    pick_in_bands(stage, tables_.y.first, output, variant.schedule);
    return;
  }
  const ExternStage callable(stage);
  const ColumnGroups unused;
  const ResizeArguments arguments{tables_, unused, &callable, dtype, luma};
  const auto as_one_plane = [size = size_of(dtype)](const ImageView& view) {
    return ImageView{view.data, view.width * (view.channels / size), view.height, size,
                     view.stride};
  };
  in_place ? arguments.resize_plane(call, as_one_plane(source), 0, 1, as_one_plane(output))
           : arguments.resize_by_planes(call, source, output);
}

}  // namespace calotype::detail
