#include "generators/support/planes.h"

#include "generators/support/gpu_schedule.h"

namespace calotype::generators {

using namespace Halide;

Expr allow_any_strides(const std::vector<Plane>& planes) {
  Expr dense = Internal::const_true();
  for (Plane plane : planes) {
    plane.dim(0).set_min(0).set_stride(Expr()).dim(1).set_min(0);
    dense = dense && plane.dim(0).stride() == 1;
  }
  return dense;
}

void fix_length(const std::vector<Plane>& planes, int length) {
  for (Plane plane : planes) {
    plane.dim(0).set_extent(length).set_stride(1).dim(1).set_extent(1);
  }
}

void estimate_rows(const std::vector<Plane>& planes, int width) {
  for (Plane plane : planes) {
    plane.set_estimates({{0, width}, {0, 1}});
  }
}

Expr even_task_size(const Expr& total, const Expr& most) {
  const auto pieces = [](const Expr& whole, const Expr& piece) { return (whole - 1) / piece + 1; };
  const Expr unit = max(most / 256, 1);
  return max(min(pieces(pieces(total, pieces(total, most)), unit) * unit, total), 1);
}

void spread_over_threads(Stage stage, const Var& x, const Var& y, const Expr& width,
                         const Expr& height, int elements) {
  const Var across("across");
  const Var down("down");
  const Var task("task");
  const Expr columns = even_task_size(width, elements);
  stage
      .tile(x, y, across, down, x, y, columns, even_task_size(height, max(elements / columns, 1)),
            TailStrategy::GuardWithIf)
      .fuse(across, down, task)
      .parallel(task);
}

void schedule_elementwise(Func output, const std::vector<Plane>& inputs, ScheduleKind kind,
                          const ElementwiseConstants& constants, Pipeline pipeline,
                          const Target& target) {
  const Expr dense = allow_any_strides(inputs) && allow_any_strides({output.output_buffer()});
  if (constants.length > 0) {
    fix_length(inputs, constants.length);
    fix_length({output.output_buffer()}, constants.length);
  }
  if (kind == ScheduleKind::scalar) {
    return;
  }
  const Var x = output.args()[0];
  const Var y = output.args()[1];
  if (kind == ScheduleKind::gpu) {
    specialize_for_wide_access(output, inputs, std::move(pipeline), target);
    spread_plane_over_blocks(output, x, y);
    return;
  }
  const Var xi("xi");
  const Var yi("yi");
  const Expr width = output.output_buffer().width();
  const Expr height = output.output_buffer().height();
  const int lanes = constants.width.lanes(output.type(), target);

  Stage vectors = output.specialize(dense && width >= lanes);
  // A transposed operand uses all of a cache line only if neighbouring rows go together.
  const int across = constants.tile_width;
  const int down = constants.tile_height;
  output.tile(x, y, xi, yi, across, down, TailStrategy::GuardWithIf);
  if (kind == ScheduleKind::parallel) {
    spread_over_threads(vectors, x, y, width, height,
                        constants.task_bytes.value() / output.type().bytes());
    spread_over_threads(output, x, y, (width + (across - 1)) / across, (height + (down - 1)) / down,
                        constants.task_tiles);
  }
  // 32-bit NEON flushes subnormal numbers to zero, and the scalar unit does not.
  if (target.arch == Target::ARM && target.bits == 32 && output.type() == Float(32)) {
    vectors.unroll(x, lanes, TailStrategy::GuardWithIf);
    return;
  }
  if (constants.width.bytes == 0 && constants.unroll == 0) {
    vectors.vectorize(x, 2 * lanes, TailStrategy::GuardWithIf);
    return;
  }
  // As one long vector, LLVM would cut it to the widest that the target has.
  const int unroll = constants.unroll > 0 ? constants.unroll.value() : 2;
  vectors.split(x, x, xi, unroll * lanes, TailStrategy::GuardWithIf)
      .vectorize(xi, lanes)
      .unroll(xi);
}

}  // namespace calotype::generators
