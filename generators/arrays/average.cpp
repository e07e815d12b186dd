#include "generators/support/compute_as.h"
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
    output(x, y) = a.type().is_float() ? with_x86_nans(halved_sum(b(x, y)), {a(x, y), b(x, y)})
                                       : halving_add(a(x, y), b(x, y));
  }

  void schedule() {
    if (a.type().is_float() && get_target().arch == Target::X86 &&
        schedule_kind != ScheduleKind::gpu) {
      // Which of two NaNs a sum keeps is up to the compiler, so only one is let in.
      compute_as(output, halved_sum(select(is_nan(a(x, y)), 0, b(x, y))));
    }
    if (using_autoscheduler()) {
      estimate_rows({a, b, output}, 1 << 22);
      return;
    }
    schedule_elementwise(output, {a, b}, schedule_kind, constants, get_pipeline(), get_target());
  }

 private:
  Var x{"x"}, y{"y"};

  Expr halved_sum(const Expr& other) const { return (a(x, y) + other) * cast(a.type(), 0.5F); }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Average, average)
