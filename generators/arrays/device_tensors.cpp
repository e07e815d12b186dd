// Fills, copies, converts and makes tensors on a GPU, to the same bits as runtime/compute/tensor
// does on the CPU. Elements travel as unsigned words; what kind of number they are is an argument.

#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
#include "generators/support/number_bits.h"
#include "generators/support/planes.h"
#include "generators/support/wide_access.h"
#include "runtime/portable/device_codes.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;
using namespace calotype::detail;

Expr word(uint64_t value) {
  return Expr(value);
}

Expr power_of_two(const Expr& exponent) {
  return reinterpret<double>(u64(1023 + exponent) << 52);
}

template <typename Derived>
class WordGenerator : public Generator<Derived> {
  friend Derived;
  WordGenerator() = default;

 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::gpu, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u32"};

 protected:
  /// The GPU schedule of square.cpp. The output is the first of the planes.
  void schedule_moves(Func output, const std::vector<Plane>& planes) {
    const Var lane("lane");
    allow_any_strides(planes);
    output.specialize(are_wide_rows(planes))
        .split(x, x, lane, wide_bytes / output.type().bytes(), TailStrategy::RoundUp)
        .vectorize(lane)
        .gpu_tile(x, Var("block"), Var("thread"), block_threads, TailStrategy::GuardWithIf);
    widen_accesses(this->get_pipeline(), this->get_target());
    spread_plane_over_blocks(output, x, y);
  }

  Var x{"x"}, y{"y"};
};

class Fill : public WordGenerator<Fill> {
 public:
  Input<uint64_t> bits{"bits"};
  Output<Buffer<void, 2>> output{"output"};

  void configure() { output.set_type(element_type(dtype)); }
  void generate() { output(x, y) = cast(output.type(), bits); }
  void schedule() { schedule_moves(output, {output}); }
};

class Copy : public WordGenerator<Copy> {
 public:
  Input<Buffer<void, 2>> input{"input"};
  Output<Buffer<void, 2>> output{"output"};

  void configure() {
    input.set_type(element_type(dtype));
    output.set_type(element_type(dtype));
  }
  void generate() { output(x, y) = input(x, y); }
  void schedule() { schedule_moves(output, {output, input}); }
};

class Convert : public WordGenerator<Convert> {
 public:
  /// The input's width, as `dtype` is the output's.
  GeneratorParam<std::string> method{"method", "u8"};

  Input<Buffer<void, 2>> input{"input"};
  Input<int32_t> from{"from"};
  Input<int32_t> to{"to"};
  Output<Buffer<void, 2>> output{"output"};

  void configure() {
    input.set_type(element_type(method));
    output.set_type(element_type(dtype));
  }

  void generate() {
    const Type type = output.type();
    const int width = input.type().bits();
    const Expr bits = input(x, y);
    const Expr natural = select(from == int{boolean_kind}, cast(input.type(), bits != 0), bits);
    Expr result =
        select(from == int{signed_kind}, from_integer(reinterpret(Int(width), bits), type, to),
               from_integer(natural, type, to));
    if (width > 8) {
      result = select(from == int{float_kind}, from_float(bits, type, to), result);
    }
    output(x, y) = result;
  }

  void schedule() {
    allow_any_strides({input, output});
    spread_plane_over_blocks(Func(output), x, y);
    // A float's conversion takes many steps, which the other casts should not pay for.
    if (input.type().bits() > 8) {
      output.specialize(from == int{float_kind}).specialize(to == int{float_kind});
    }
  }
};

/// Makes one row of a new tensor; see FormulaCode.
class Tabulate : public WordGenerator<Tabulate> {
 public:
  Input<int32_t> formula{"formula"};
  Input<uint64_t> start{"start"};
  Input<uint64_t> first{"first"};
  Input<uint64_t> step{"step"};
  /// Of the row's first element in the tensor.
  Input<uint64_t> place{"place"};
  Input<int32_t> to{"to"};
  Output<Buffer<void, 1>> output{"output"};

  void configure() { output.set_type(element_type(dtype)); }

  void generate() {
    const Expr k = place + u64(x);
    const Expr integer =
        first + select(formula == int{integer_steps}, k * step, high_product(draw(k), step));
    const Expr stepped =
        reinterpret<double>(first) + unfused(f64(k) * reinterpret<double>(step), to >> 8);
    const Expr real =
        select(formula == int{real_steps}, stepped, formula == int{uniform_reals}, uniform(k, step),
               formula == int{normal_floats}, normal(k, Float(32)), normal(k, Float(64)));
    output(x) = select(formula == int{integer_steps} || formula == int{uniform_integers},
                       from_integer(i64(integer), output.type(), to),
                       from_float(reinterpret<uint64_t>(real), output.type(), to));
  }

  void schedule() {
    output.dim(0).set_min(0);
    output.gpu_tile(x, Var("block"), Var("thread"), block_threads, TailStrategy::GuardWithIf);
    for (const int code : {integer_steps, real_steps, uniform_integers, uniform_reals,
                           normal_floats, normal_doubles}) {
      output.specialize(formula == code);
    }
    output.specialize_fail("unknown formula");
  }

 private:
  static Expr high_product(const Expr& a, const Expr& b) {
    const auto low = [](const Expr& value) { return u64(u32(value)); };
    const Expr middle = (a >> 32) * low(b) + (low(a) * low(b) >> 32);
    return (a >> 32) * (b >> 32) + (middle >> 32) + ((low(a) * (b >> 32) + low(middle)) >> 32);
  }

  Expr draw(const Expr& k) const {
    Expr bits = start + (k + 1) * word(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * word(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * word(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
  }

  Expr uniform(const Expr& k, const Expr& digits) const {
    return f64(draw(k) >> (64 - digits) << (53 - digits)) * power_of_two(-53);
  }

  Expr normal(const Expr& k, Type real) const {
    const Expr height = cast(real, 1 - uniform(2 * k, word(53)));
    const Expr angle = cast(real, reinterpret<double>(step) * uniform(2 * k + 1, word(53)));
    // A GPU's logarithm of 1 may come out a little above 0.
    return f64(sqrt(max(-2 * log(height), 0)) * cos(angle));
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::Fill, fill)
HALIDE_REGISTER_GENERATOR(calotype::generators::Copy, copy)
HALIDE_REGISTER_GENERATOR(calotype::generators::Convert, convert)
HALIDE_REGISTER_GENERATOR(calotype::generators::Tabulate, tabulate)
