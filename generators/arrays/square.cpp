#include "generators/support/compute_as.h"
#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/planes.h"

namespace calotype::generators {
namespace {

using namespace Halide;

/// output = input * input. The output may be the input.
class Square : public Generator<Square> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "f32"};
  ElementwiseConstants constants;

  Input<Buffer<void, 2>> input{"input"};
  Output<Buffer<void, 2>> output{"output"};

  void configure() {
    input.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    output(x, y) = input.type().is_float() ? with_x86_nans(product(), {input(x, y)}) : product();
  }

  void schedule() {
    const Target on = get_target();
    const bool keeps_nans = on.arch == Target::X86 || (on.arch == Target::ARM && on.bits == 64);
    if (keeps_nans && schedule_kind != ScheduleKind::gpu) {
      compute_as(output, product());
    }
    if (using_autoscheduler()) {
      estimate_rows({input, output}, 1 << 24);
      return;
    }
    schedule_elementwise(output, {input}, schedule_kind, constants, get_pipeline(), get_target());
  }

 private:
  Var x{"x"}, y{"y"};

  Expr product() const {
    const Type type = input.type();
    // Halide assumes that signed products do not overflow; unsigned ones wrap.
    const Expr value = reinterpret(type.is_int() ? UInt(type.bits()) : type, input(x, y));
    return reinterpret(type, value * value);
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Square, square)
