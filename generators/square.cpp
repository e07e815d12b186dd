#include "element_type.h"
#include "gpu_schedule.h"
#include "planes.h"

namespace calotype::generators {
namespace {

using namespace Halide;

/// output = input * input. The output may be the input.
class Square : public Generator<Square> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "f32"};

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
    const bool loses_nans = type.is_float() && schedule_kind == ScheduleKind::gpu;
    output(x, y) = loses_nans ? with_cpu_nans(result, {value}) : result;
  }

  void schedule() {
    if (using_autoscheduler()) {
      estimate_rows({input, output}, 1 << 24);
      return;
    }
    schedule_elementwise(output, {input}, schedule_kind, get_pipeline(), get_target());
  }

 private:
  Var x{"x"}, y{"y"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Square, square)
