// NumPy's A[I, J] and A[I], with four schedules. output(x, y) is the element of the source at
//
//     origin + i(x, y) * i_stride + j(x, y) * j_stride + x * x_stride + y * y_stride
//
// where a negative index counts from the end of its axis. Nearly all the time goes into waiting
// for memory, so the schedules are about having many loads in flight.
//
// To measure an edit: scripts/compare-edit gather

#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/planes.h"
#include "generators/support/prefetch.h"
#include "generators/support/windows.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// The first two trust their indices, so the host runs index_check.cpp on them first.
enum class GatherMethod {
  elements,  ///< Each output element has indices of its own.
  rows,      ///< Each output row is a dense run of the source.
  checked,   ///< As `elements`, for a GPU that holds the indices: one launch also checks them.
};

/// How the CPU's vector schedules work out the offsets of `elements`.
enum class OffsetLoop { for_target, blocks, fused };

class Gather : public Generator<Gather> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u64"};
  GeneratorParam<GatherMethod> method{"method",
                                      GatherMethod::elements,
                                      {{"elements", GatherMethod::elements},
                                       {"rows", GatherMethod::rows},
                                       {"checked", GatherMethod::checked}}};
  /// The number of pairs or of rows; see baking.h.
  GeneratorParam<int> length{"length", 0, 0, 1 << 30};
  VectorWidth vector;
  /// What a thread's task holds: elements, or the bytes of rows.
  GeneratorParam<int> task_elements{"task_elements", 8192, 1, 1 << 30};
  GeneratorParam<int> task_bytes{"task_bytes", 128 << 10, 8, 1 << 30};
  GeneratorParam<OffsetLoop> loop{"loop",
                                  OffsetLoop::for_target,
                                  {{"for_target", OffsetLoop::for_target},
                                   {"blocks", OffsetLoop::blocks},
                                   {"fused", OffsetLoop::fused}}};
  /// The offsets in a block, which is on the stack.
  GeneratorParam<int> block_size{"block_size", 1024, 8, 1 << 14};
  /// `t1` fetches into the L2 cache. `nta` is as good on AMD's Zen 3, and halves a Xeon's speed.
  GeneratorParam<PrefetchHint> hint{"hint", PrefetchHint::t1, prefetch_hint_names()};
  /// How many elements or rows ahead memory is asked for. 0 leaves it to distance().
  GeneratorParam<int> ahead{"ahead", 0, 0, 1024};

  /// The source's memory from its lowest address; see windows.h.
  Input<Buffer<void, 2>> source{"source"};
  Input<int64_t> origin{"origin"};
  Input<Buffer<int64_t, 2>> i{"i"};
  Input<int64_t> i_size{"i_size"};
  Input<int64_t> i_stride{"i_stride"};
  Input<Buffer<int64_t, 2>> j{"j"};
  /// With only one index, `j` is `i` again, and this and `j_stride` are 0.
  Input<int64_t> j_size{"j_size"};
  Input<int64_t> j_stride{"j_stride"};
  Input<int64_t> x_stride{"x_stride"};
  Input<int64_t> y_stride{"y_stride"};

  void configure() {
    source.set_type(element_type(dtype));
    std::vector types = {element_type(dtype)};
    if (method == GatherMethod::checked) {
      // The lowest index is minus the size, or 0 for an unsigned type.
      i_lowest = add_input<int64_t>("i_lowest");
      j_lowest = add_input<int64_t>("j_lowest");
      ticket = add_input<uint64_t>("ticket");
      types.push_back(UInt(64));
    }
    declared_output = add_output<Func>("output", types, 2);
  }

  void generate() {
    const auto from_start = [](const Expr& index, const Expr& extent) {
      return index + (extent & (index >> 63));
    };
    offset(x, y) = origin + from_start(i(x, y), i_size) * i_stride +
                   from_start(j(x, y), j_size) * j_stride + x * x_stride + y * y_stride;

    if (method == GatherMethod::elements) {
      const Expr later = offset(min(x + distance(), i.width() - 1), y);
      output(x, y) = at_offset(source, prefetching(offset(x, y), {later}));
    } else if (method == GatherMethod::rows) {
      row_start(y) = prefetching(offset(0, y), first_lines_of_a_later_row());
      output(x, y) = at_offset(source, row_start(y), x);
    } else {
      // A bad index sets the second output, a flag, to `ticket`. Otherwise the flag stays as it
      // was, so a new ticket for each call spares clearing it.
      const Expr is_bad = i(x, y) < *i_lowest || i(x, y) >= i_size ||
                          (j_size > 0 && (j(x, y) < *j_lowest || j(x, y) >= j_size));
      output(x, y) = {at_offset(source, select(is_bad, i64(0), offset(x, y))),
                      select(is_bad, *ticket, u64(0))};
    }
    *declared_output = output;
  }

  void schedule() {
    constrain_windows(source);
    if (using_autoscheduler()) {
      estimate();
      return;
    }
    const Expr dense_indices = constrain_planes();
    if (schedule_kind == ScheduleKind::gpu) {
      schedule_gpu();
      return;
    }
    // The scalar schedule is Halide's default loops, and a row's indices are read only once.
    if (method == GatherMethod::rows) {
      row_start.compute_at(output, y);
    }
    if (schedule_kind == ScheduleKind::parallel) {
      schedule_threads();
    }
    if (schedule_kind != ScheduleKind::scalar) {
      method == GatherMethod::rows ? schedule_simd_rows() : schedule_simd_elements(dense_indices);
    }
  }

 private:
  static constexpr int line_bytes = 64;

  Input<int64_t>*i_lowest = nullptr, *j_lowest = nullptr;
  Input<uint64_t>* ticket = nullptr;
  Output<Func>* declared_output = nullptr;
  Var x{"x"}, y{"y"}, block{"block"};
  Func offset{"offset"}, row_start{"row_start"}, output{"output"};

  Plane elements() const { return output.output_buffers()[0]; }
  Expr width() const { return elements().width(); }
  Expr height() const { return elements().height(); }

  /// A Xeon or a Zen 5 is fastest with one fused loop, and a Zen 3 with blocks. The library takes
  /// the AVX-512 variants only where the fused loop pays; see runtime/kernels/gather_run.cpp.
  bool is_fused() const {
    const Target cpu = get_target();
    const bool is_xeon = cpu.has_feature(Target::AVX512_SapphireRapids) ||
                         (cpu.has_feature(Target::AVX512) && !cpu.has_feature(Target::AVX512_Zen4));
    return loop == OffsetLoop::for_target ? is_xeon : loop == OffsetLoop::fused;
  }

  int distance() const {
    if (ahead > 0) {
      return ahead;
    }
    if (method == GatherMethod::rows) {
      return 16;
    }
    return is_fused() ? 96 : 32;
  }

  /// Returns `now` unchanged. The CPU's vector schedules also prefetch each `later` offset there.
  Expr prefetching(Expr now, const std::vector<Expr>& later) const {
    if (schedule_kind == ScheduleKind::simd || schedule_kind == ScheduleKind::parallel) {
      for (const Expr& each : later) {
        now = with_prefetch(now, source, each, hint);
      }
    }
    return now;
  }

  /// The CPU's own prefetcher takes over on longer rows.
  std::vector<Expr> first_lines_of_a_later_row() {
    std::vector<Expr> offsets;
    for (int line = 4; line >= 0; --line) {
      const Expr column = min(line * line_bytes / source.type().bytes(), i.width() - 1);
      offsets.push_back(offset(0, min(y + distance(), i.height() - 1)) + column);
    }
    return offsets;
  }

  void schedule_simd_elements(const Expr& dense_indices) {
    if (is_fused()) {
      // `offset` stays inlined, so the indices stream in while the elements are on their way.
      // For a matrix in C order, each offset then takes one product and not three.
      output.specialize(dense_indices && j_stride == 1 && x_stride == 0);
      output.specialize(dense_indices);
      return;
    }
    // Offsets are worked out in vectors, a block at a time. That leaves a loop of nothing but a
    // prefetch, a load and a store, of which the CPU can overlap many turns.
    const int lanes = vector.lanes(Int(64), get_target());
    output.split(x, block, x, block_size, TailStrategy::GuardWithIf);
    offset.compute_at(output, block)
        .store_in(MemoryType::Stack)
        .bound_storage(x, block_size.value() + distance() + lanes);
    // NEON has no 64-bit product, so its vectors would only add moves.
    if (get_target().arch != Target::ARM) {
      offset.vectorize(x, lanes, TailStrategy::GuardWithIf);
    }
    offset.specialize(dense_indices);
  }

  /// A short row is copied in the widest pieces that it holds, the last overlapping.
  void schedule_simd_rows() {
    for (int lanes = vector.lanes(source.type(), get_target()); lanes > 1; lanes /= 2) {
      output.specialize(width() >= lanes).vectorize(x, lanes, TailStrategy::ShiftInwards);
    }
  }

  /// Each core has its own limit on the loads in flight, so threads pay even on a busy memory.
  void schedule_threads() {
    const Var across("across");
    const Var down("down");
    const Var task("task");
    const TaskShape shape(width(), height(),
                          method == GatherMethod::rows ? task_bytes.value() / source.type().bytes()
                                                       : task_elements.value());
    // One loop over all tasks suits one long row as well as many short ones.
    output.tile(x, y, across, down, x, y, shape.width, shape.height, TailStrategy::GuardWithIf)
        .fuse(across, down, task)
        .parallel(task);
  }

  /// For CUDA and OpenCL. A thread takes four elements a block's width apart, so that neighbouring
  /// threads read neighbouring indices and write neighbouring elements.
  void schedule_gpu() {
    const auto spread = [&](Stage loops, TailStrategy tail) {
      const Var step("step");
      const Var thread("thread");
      loops.split(x, block, x, block_elements, tail)
          .split(x, step, thread, block_threads)
          .reorder(step, thread, block)
          .unroll(step)
          .gpu_blocks(block)
          .gpu_threads(thread);
    };
    // With no guards between them, a thread's four loads are all in flight at once.
    if (method != GatherMethod::rows) {
      spread(output.specialize(height() == 1 && width() >= block_elements),
             TailStrategy::ShiftInwards);
    }
    // Only a grid's first axis is long enough, hence the fuse.
    spread(output.fuse(x, y, x), TailStrategy::GuardWithIf);
    if (method == GatherMethod::checked) {
      // All threads share the flag: one word, as a buffer of the output's sizes with no strides.
      output.output_buffers()[1].dim(0).set_stride(0).dim(1).set_stride(0);
      store_only_if_nonzero(get_pipeline(), output.output_buffers()[1]);
    }
  }

  /// Returns the condition that the rows of the indices are dense.
  Expr constrain_planes() {
    Expr dense = allow_any_strides({i, j});
    allow_any_strides({elements()});
    if (method != GatherMethod::rows) {
      fix_length({i, j, elements()}, length);
    } else if (length > 0) {
      elements().dim(1).set_extent(length);
    }
    if (method == GatherMethod::rows && schedule_kind != ScheduleKind::gpu) {
      elements().dim(0).set_stride(1);
    }
    return dense;
  }

  /// The standard case of `calotype compare`.
  void estimate() {
    constexpr int64_t side = 7000;
    estimate_rows({source}, side * side);
    constexpr int pairs = 1'500'000;
    estimate_rows({i, j}, pairs);
    output.set_estimates({{0, pairs}, {0, 1}});
    for (Input<int64_t>* number : {&i_size, &i_stride, &j_size}) {
      number->set_estimate(side);
    }
    for (Input<int64_t>* number : {&origin, &x_stride, &y_stride}) {
      number->set_estimate(0);
    }
    j_stride.set_estimate(1);
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Gather, gather)
