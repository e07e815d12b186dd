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
    const Type type = input.type();
    // Halide assumes that signed products do not overflow; unsigned ones wrap.
    const Expr value = reinterpret(type.is_int() ? UInt(type.bits()) : type, input(x, y));
    const Expr result = reinterpret(type, value * value);
    const Target on = get_target();
    const bool keeps_nans = schedule_kind != ScheduleKind::gpu &&
                            (on.arch == Target::X86 || (on.arch == Target::ARM && on.bits == 64));
    output(x, y) = type.is_float() && !keeps_nans ? with_x86_nans(result, {value}) : result;
  }

  void schedule() {
    if (using_autoscheduler()) {
      estimate_rows({input, output}, 1 << 24);
      return;
    }
    schedule_elementwise(output, {input}, schedule_kind, constants, get_pipeline(), get_target());
  }

 private:
  Var x{"x"}, y{"y"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Square, square)
