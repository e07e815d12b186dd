#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/planes.h"

namespace calotype::generators {
namespace {

using namespace Halide;

/// output = (a + b) / 2, rounded down for integers. The output may be either input.
class Average : public Generator<Average> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::simd, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u8"};
  ElementwiseConstants constants;

  Input<Buffer<void, 2>> a{"a"};
  Input<Buffer<void, 2>> b{"b"};
  Output<Buffer<void, 2>> output{"output"};

  void configure() {
    a.set_type(element_type(dtype));
    b.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }

  void generate() {
    if (!a.type().is_float()) {
      output(x, y) = halving_add(a(x, y), b(x, y));
      return;
    }
    const auto halved = [&](const Expr& other) { return (a(x, y) + other) * cast(a.type(), 0.5F); };
    // Which of two NaNs a sum keeps is up to the compiler, so only one is let in.
    output(x, y) = schedule_kind == ScheduleKind::gpu || get_target().arch != Target::X86
                       ? with_x86_nans(halved(b(x, y)), {a(x, y), b(x, y)})
                       : halved(select(is_nan(a(x, y)), 0, b(x, y)));
  }

  void schedule() {
    if (using_autoscheduler()) {
      estimate_rows({a, b, output}, 1 << 22);
      return;
    }
    schedule_elementwise(output, {a, b}, schedule_kind, constants, get_pipeline(), get_target());
  }

 private:
  Var x{"x"}, y{"y"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Average, average)
