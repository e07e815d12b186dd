#include "generators/support/planes.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// Gives 0 unless an index is outside [lowest, highest], which must hold 0 or end just below it.
class IndexCheck : public Generator<IndexCheck> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  VectorWidth vector;
  GeneratorParam<int> least_task_size{"least_task_size", 1 << 14, 1, 1 << 30};

  Input<Buffer<int64_t, 1>> indices{"indices"};
  Input<int64_t> lowest{"lowest"};
  Input<int64_t> highest{"highest"};
  Output<Buffer<uint64_t, 0>> outside{"outside"};

  void generate() {
    each = RDom(0, indices.width());
    outside() = u64(0);
    outside() += is_outside(each);
  }

  void schedule() {
    indices.dim(0).set_min(0);
    if (schedule_kind == ScheduleKind::simd) {
      // Left inline, each lane would make a pass of its own over the indices.
      sum_in_lanes(outside, each).compute_root();
    } else if (schedule_kind == ScheduleKind::parallel) {
      schedule_parallel();
    }
  }

 private:
  RDom each;

  /// 0 or 1, from the sign bits of two differences, because SSE2 cannot compare 64-bit integers.
  Expr is_outside(const Expr& place) const {
    const Expr index = u64(indices(place));
    return ((index - u64(lowest)) | (u64(highest) - index)) >> 63;
  }

  Func sum_in_lanes(Func sum, const RVar& terms) const {
    const RVar step("step");
    const RVar in_step("in_step");
    const Var lane("lane");
    Func lanes = sum.update()
                     .split(terms, step, in_step, 2 * vector.lanes(Int(64), get_target()),
                            TailStrategy::GuardWithIf)
                     .rfactor(in_step, lane);
    lanes.store_in(MemoryType::Stack).vectorize(lane).update().vectorize(lane);
    return lanes;
  }

  void schedule_parallel() {
    // Few enough tasks for their sums to stay on the stack.
    const Expr task_size =
        even_task_size(indices.width(), max(least_task_size, indices.width() / 1000));
    const RVar tasks("tasks");
    const RVar in_task("in_task");
    const Var task("task");
    Func sums = outside.update()
                    .split(each, tasks, in_task, task_size, TailStrategy::GuardWithIf)
                    .rfactor(tasks, task);
    sums.compute_root().store_in(MemoryType::Stack).update().parallel(task);
    sum_in_lanes(sums, in_task).compute_at(sums, task);
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::IndexCheck, index_check)
