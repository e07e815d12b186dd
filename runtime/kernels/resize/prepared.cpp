#include "runtime/kernels/resize/prepared.h"

#include "calotype/core/thread_pool.h"
#include "runtime/base/parallel.h"
#include "runtime/kernels/resize/recent_tables.h"
#include "runtime/portable/lanes/stage.h"
#include "runtime/portable/resize_arguments.h"

namespace calotype::detail {

bool shuffles_rows(const Variant& variant) {
  const bool is_vector =
      variant.schedule == ScheduleKind::simd || variant.schedule == ScheduleKind::parallel;
  return is_vector && (lanes::lanes_per_vector == 1 || variant.isa >= Isa::avx2);
}

const PreparedResize& PreparedResize::of(const ResizeSpec& spec) {
  return *recent_tables<make>(spec);
}

PreparedResize PreparedResize::make(const ResizeSpec& spec) {
  PreparedResize plan;
  plan.spec_ = simplified(spec);
  if (!halves(spec)) {
    plan.tables_ = make_resize_tables(plan.spec_);
  }
  plan.variants_ =
      variants_of("resize", name(plan.spec_.dtype), halves(spec) ? "halve" : plan.tables_.method);
  return plan;
}

void PreparedResize::run(const ImageView& source, const MutableImageView& output,
                         const LumaWeights& luma, const Schedule& schedule) const {
  const Variant& variant = choose_variant(variants_, schedule);
  const auto call = [&](const auto*... arguments) { run_variant(variant, {}, arguments...); };
  const DType dtype = spec_.dtype;
  if (tables_.method.empty()) {
    with_halving_arguments(source, output, dtype, luma, call);
    return;
  }
  if (!shuffles_rows(variant)) {
    const ColumnGroups& groups = groups_ ? *groups_ : groups_.emplace(make_column_groups(tables_));
    ResizeArguments{tables_, groups, nullptr, dtype, luma}.resize_by_planes(call, source, output);
    return;
  }
  if (!lanes_) {
    lanes_ = lanes::make_tables(tables_, dtype, spec_.channels);
  }
  const auto spread = [](int count, const auto& task) {
    parallel_for(count, threads(), [&](size_t k, int /*slot*/) { task(static_cast<int>(k)); });
  };
  lanes::Resize{tables_, *lanes_, dtype, luma, variant.schedule == ScheduleKind::parallel}.run(
      call, spread, source, output);
}

}  // namespace calotype::detail
