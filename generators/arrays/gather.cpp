#include "generators/arrays/gather_base.h"
#include "generators/support/compute_as.h"
#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/planes.h"
#include "generators/support/windows.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

enum class GatherMethod {
  elements,  ///< Each output element has indices of its own.
  rows,      ///< Each output row is a dense run of the source.
};

/// output(x, y) is the element of the source at
///
///     origin + i(x, y) * i_stride + j(x, y) * j_stride + x * x_stride + y * y_stride
///
/// where a negative index counts from the end of its axis. The indices must be in range: the
/// generator index_check tells.
class Gather : public GatherBase<Gather> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u64"};
  GeneratorParam<GatherMethod> method{
      "method",
      GatherMethod::elements,
      {{"elements", GatherMethod::elements}, {"rows", GatherMethod::rows}}};
  /// The number of pairs or of rows; see baking.h.
  GeneratorParam<int> length{"length", 0, 0, 1 << 30};
  VectorWidth vector;
  /// What a thread's task holds: elements, or the bytes of rows.
  GeneratorParam<int> task_elements{"task_elements", 8192, 1, 1 << 30};
  GeneratorParam<int> task_bytes{"task_bytes", 128 << 10, 8, 1 << 30};
  /// The offsets that are worked out at a time, on the stack.
  GeneratorParam<int> block_size{"block_size", 1024, 8, 1 << 14};
  /// How far ahead memory is asked for.
  GeneratorParam<int> elements_ahead{"elements_ahead", 48, 0, 1024};
  GeneratorParam<int> rows_ahead{"rows_ahead", 16, 0, 1024};

  Output<Buffer<void, 2>> output{"output"};

  void configure() {
    source.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    offset(x, y) = offset_of(i(x, y), j(x, y));
    if (method == GatherMethod::rows) {
      row_start(y) = offset(0, y);
      output(x, y) = at_offset(source, row_start(y), x);
    } else {
      output(x, y) = at_offset(source, offset(x, y));
    }
  }

  void schedule() {
    constrain_windows(source);
    if (using_autoscheduler()) {
      estimate();
      return;
    }
    const Expr dense_indices = allow_any_strides({i, j});
    allow_any_strides({output});
    if (length > 0 && method == GatherMethod::rows) {
      output.dim(1).set_extent(length);
    } else if (length > 0) {
      fix_length({i, j, output}, length);
    }
    if (schedule_kind == ScheduleKind::gpu) {
      schedule_gpu();
      return;
    }
    if (method == GatherMethod::rows) {
      output.dim(0).set_stride(1);
      row_start.compute_at(output, y);
    }
    if (schedule_kind == ScheduleKind::scalar) {
      return;
    }
    if (method == GatherMethod::rows) {
      schedule_rows();
    } else {
      schedule_elements(dense_indices);
    }
  }

 private:
  Func offset{"offset"}, row_start{"row_start"};

  Expr width() const { return output.width(); }
  Expr height() const { return output.height(); }

  /// Is `now`, and also asks for the memory at `later`, which doubles the speed
  /// on a large source. Func::prefetch() cannot: it fetches all that an index could reach.
  Expr prefetching(Expr now, const Expr& later) const {
    using Internal::Call;
    const int line = 64 / output.type().bytes();
    const Expr memory =
        Internal::Variable::make(Handle(), "source", ImageParam(source).parameter());
    for (int k = method == GatherMethod::rows ? 4 : 0; k >= 0; --k) {
      const Expr address = k == 0 ? later : later + min(k * line, width() - 1);
      const Expr fetch =
          Call::make(output.type(), Call::prefetch, {memory, address, 1, 1}, Call::Intrinsic);
      now = Call::make(now.type(), Call::return_second, {fetch, now}, Call::Intrinsic);
    }
    return now;
  }

  /// The standard case of `calotype compare`.
  void estimate() {
    constexpr int64_t side = 7000;
    estimate_rows({source}, side * side);
    estimate_rows({i, j, output}, 1'500'000);
    for (Input<int64_t>* number : {&i_size, &i_stride, &j_size}) {
      number->set_estimate(side);
    }
    for (Input<int64_t>* number : {&origin, &x_stride, &y_stride}) {
      number->set_estimate(0);
    }
    j_stride.set_estimate(1);
  }

  void schedule_gpu() {
    if (method == GatherMethod::elements) {
      spread_elements_over_blocks(output);
    } else {
      spread_plane_over_blocks(Func(output), x, y);
    }
  }

  void schedule_rows() {
    compute_as(row_start, prefetching(offset(0, y), offset(0, min(y + rows_ahead, height() - 1))));
    if (schedule_kind == ScheduleKind::parallel) {
      spread_over_threads(output, x, y, width(), height(),
                          task_bytes.value() / output.type().bytes());
    }
    // A short row is copied in the widest pieces that it holds, the last overlapping.
    for (int lanes = vector.lanes(output.type(), get_target()); lanes > 1; lanes /= 2) {
      output.specialize(width() >= lanes).vectorize(x, lanes, TailStrategy::ShiftInwards);
    }
  }

  /// Offsets are worked out in vectors, a block at a time; the loads stay scalar.
  void schedule_elements(const Expr& dense_indices) {
    const Expr later = offset(min(x + elements_ahead, width() - 1), y);
    compute_as(output, at_offset(source, prefetching(offset(x, y), later)));
    if (schedule_kind == ScheduleKind::parallel) {
      spread_over_threads(output, x, y, width(), height(), task_elements);
    }
    const Var block("block");
    const int lanes = vector.lanes(Int(64), get_target());
    output.split(x, block, x, block_size, TailStrategy::GuardWithIf);
    offset.compute_at(output, block)
        .store_in(MemoryType::Stack)
        .bound_storage(x, block_size.value() + elements_ahead.value() + lanes);
    // NEON has no 64-bit product, so its vectors would only add moves.
    if (get_target().arch != Target::ARM) {
      offset.vectorize(x, lanes, TailStrategy::GuardWithIf);
    }
    offset.specialize(dense_indices);
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Gather, gather)
