// output = input * input, with four schedules. To time those for the CPU:
//
//     calotype compare generators/arrays/square.cpp --param schedule=scalar,simd,parallel
//
// To copy it, take the headers in ../support along.

#include "../support/element_type.h"
#include "../support/gpu_schedule.h"
#include "../support/planes.h"
#include "../support/wide_access.h"

namespace calotype::generators {
namespace {

using namespace Halide;

class Square : public Generator<Square> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "f32"};
  ElementwiseConstants sizes;

  Input<Buffer<void, 2>> input{"input"};
  Output<Buffer<void, 2>> output{"output"};

  void configure() {
    input.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    // Halide assumes that signed products do not overflow. Unsigned ones wrap, to the same bits.
    const Type type = input.type();
    const Expr value = reinterpret(type.is_int() ? UInt(type.bits()) : type, input(x, y));
    output(x, y) = reinterpret(type, value * value);
  }

  void schedule() {
    estimate_rows({input, output}, 1 << 24);
    if (using_autoscheduler()) {
      return;
    }
    const Expr is_dense = allow_any_strides({input, output});
    fix_length({input, output}, sizes.length);
    switch (schedule_kind.value()) {
      case ScheduleKind::scalar:
        // Halide's default: a loop over y, and in it a loop over x.
        break;
      case ScheduleKind::simd:
        schedule_simd(is_dense);
        break;
      case ScheduleKind::parallel:
        schedule_threads(schedule_simd(is_dense));
        break;
      case ScheduleKind::gpu:
        schedule_gpu();
        break;
    }
  }

 private:
  // The output may be the input. Halide's usual tail would then square some elements twice.
  static constexpr TailStrategy guarded = TailStrategy::GuardWithIf;

  Var x{"x"}, y{"y"}, xi{"xi"}, yi{"yi"}, block{"block"}, thread{"thread"};

  int lanes() const { return sizes.width.lanes(output.type(), get_target()); }
  int step() const { return sizes.unroll.value() * lanes(); }

  /// Returns the loops for dense rows.
  Stage schedule_simd(const Expr& is_dense) {
    // Dense rows go in vectors. Two for each turn of the loop halve its overhead.
    Stage rows = output.specialize(is_dense && output.width() >= lanes());
    rows.split(x, x, xi, step(), guarded);
    // 32-bit NEON flushes subnormal floats to zero, and the scalar unit does not.
    if (get_target().arch != Target::ARM || get_target().bits == 64 || dtype.value() != "f32") {
      rows.vectorize(xi, lanes());
    }
    rows.unroll(xi);
    // Other layouts go in tiles, so that a transposed input uses all of each cache line.
    output.tile(x, y, xi, yi, sizes.tile_width, sizes.tile_height, guarded);
    return rows;
  }

  /// A task takes enough vectors or tiles to be worth handing to a thread.
  void schedule_threads(const Stage& rows) {
    const auto in_tasks = [&](Stage loops, const TaskShape& shape) {
      const Var across("across");
      const Var down("down");
      const Var task("task");
      // One loop over all tasks suits one long row as well as many short ones.
      loops.tile(x, y, across, down, x, y, shape.width, shape.height, guarded)
          .fuse(across, down, task)
          .parallel(task);
    };
    in_tasks(rows, {pieces_in(output.width(), step()), output.height(),
                    sizes.task_bytes.value() / (step() * output.type().bytes())});
    in_tasks(Func(output), {pieces_in(output.width(), sizes.tile_width),
                            pieces_in(output.height(), sizes.tile_height), sizes.task_tiles});
  }

  /// For CUDA and OpenCL. Only memory limits this kernel, so the schedule is about the accesses.
  void schedule_gpu() {
    // In one aligned row, each thread moves 16 bytes: the widest load that a GPU has.
    output.specialize(are_wide_rows({output, input}))
        .split(x, x, xi, wide_bytes / output.type().bytes(), TailStrategy::RoundUp)
        .vectorize(xi)
        .gpu_tile(x, block, thread, block_threads, guarded);
    widen_accesses(get_pipeline(), get_target());
    // Otherwise a thread takes four elements a block's width apart, so that neighbouring threads
    // touch neighbouring memory. Only a grid's first axis is long enough, hence the fuse.
    output.fuse(x, y, x)
        .split(x, block, x, block_elements, guarded)
        .split(x, xi, thread, block_threads)
        .reorder(xi, thread, block)
        .unroll(xi)
        .gpu_blocks(block)
        .gpu_threads(thread);
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Square, square)
