#include "element_type.h"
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
    output(x, y) = reinterpret(type, value * value);
  }

  void schedule() { schedule_elementwise(output, {input}, schedule_kind, get_target()); }

 private:
  Var x{"x"}, y{"y"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Square, square)
