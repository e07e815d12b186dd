#include "generators/support/gpu_schedule.h"

#include <ranges>

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::Internal;

constexpr int wide_bytes = 16;

/// Halide makes 128-bit accesses only of four 32-bit lanes, and moves bytes one by one.
class WidenAccesses : public IRMutator {
 protected:
  using IRMutator::visit;

  /// The index in 16-byte units, if this is a whole dense vector.
  static Expr wide_index(Type type, const Expr& index, const Expr& predicate) {
    const auto* ramp = index.as<Ramp>();
    const bool wide = ramp != nullptr && is_const_one(ramp->stride) && is_const_one(predicate) &&
                      type.bytes() * type.lanes() == wide_bytes;
    return wide ? simplify(ramp->base / type.lanes()) : Expr();
  }

  Expr visit(const Load* load) override {
    const Expr index = wide_index(load->type, load->index, load->predicate);
    if (!index.defined()) {
      return IRMutator::visit(load);
    }
    return reinterpret(load->type, Load::make(UInt(128), load->name, index, load->image,
                                              load->param, const_true(), {}));
  }

  Stmt visit(const Store* store) override {
    const Expr index = wide_index(store->value.type(), store->index, store->predicate);
    if (!index.defined()) {
      return IRMutator::visit(store);
    }
    return Store::make(store->name, reinterpret(UInt(128), mutate(store->value)), index,
                       store->param, const_true(), {});
  }
};

class DropChecksInKernels : public IRMutator {
 protected:
  using IRMutator::visit;

  Stmt visit(const For* loop) override {
    const ScopedValue<bool> entered(in_kernel_, in_kernel_ || is_gpu(loop->for_type));
    return IRMutator::visit(loop);
  }

  Stmt visit(const AssertStmt* check) override { return in_kernel_ ? Evaluate::make(0) : check; }

 private:
  bool in_kernel_ = false;
};

Expr is_wide_row(const OutputImageParam& plane) {
  const Expr buffer =
      Variable::make(type_of<halide_buffer_t*>(), plane.name() + ".buffer", plane.parameter());
  const Expr address = Call::make(UInt(64), Call::buffer_get_device, {buffer}, Call::Extern);
  return plane.dim(0).stride() == 1 && address % wide_bytes == 0;
}

Expr bits_of(const Expr& value) {
  return reinterpret(UInt(value.type().bits()), value);
}

}  // namespace

void spread_over_blocks(Stage stage, const VarOrRVar& k, TailStrategy tail) {
  const VarOrRVar block("block", k.is_rvar);
  const VarOrRVar in_block("in_block", k.is_rvar);
  const VarOrRVar step("step", k.is_rvar);
  const VarOrRVar thread("thread", k.is_rvar);
  stage.split(k, block, in_block, block_elements, tail)
      .split(in_block, step, thread, block_threads)
      .reorder(step, thread, block)
      .unroll(step)
      .gpu_blocks(block)
      .gpu_threads(thread);
}

void spread_plane_over_blocks(Stage stage, const Var& x, const Var& y) {
  const Var k("k");
  spread_over_blocks(stage.fuse(x, y, k), k, TailStrategy::GuardWithIf);
}

void specialize_for_wide_access(Func output, const std::vector<OutputImageParam>& inputs,
                                Pipeline pipeline, const Target& target) {
  const OutputImageParam plane = output.output_buffer();
  const int lanes = wide_bytes / output.type().bytes();
  Expr wide = plane.height() == 1 && plane.width() % lanes == 0 && is_wide_row(plane);
  for (const OutputImageParam& input : inputs) {
    wide = wide && is_wide_row(input);
  }
  const Var x = output.args()[0];
  const Var lane("lane");
  const Var block("block");
  const Var thread("thread");
  output.specialize(wide)
      .split(x, x, lane, lanes, TailStrategy::RoundUp)
      .vectorize(lane)
      .gpu_tile(x, block, thread, block_threads, TailStrategy::GuardWithIf);
  if (target.has_feature(Target::CUDA)) {
    pipeline.add_custom_lowering_pass(new WidenAccesses);
  }
}

void drop_checks_in_kernels(Pipeline pipeline) {
  pipeline.add_custom_lowering_pass(new DropChecksInKernels);
}

Expr unfused(const Expr& product, const Expr& zero) {
  const Expr bits = bits_of(product);
  return reinterpret(product.type(), bits ^ cast(bits.type(), zero));
}

Expr with_x86_nans(Expr result, const std::vector<Expr>& operands) {
  const Type type = result.type();
  const Type word = UInt(type.bits());
  const int fraction_bits = type.bits() == 32 ? 23 : 52;
  const Expr quiet = make_const(word, uint64_t{1} << (fraction_bits - 1));
  const Expr magnitude = word.max() >> 1;
  const Expr infinity = magnitude >> fraction_bits << fraction_bits;
  // By the bits, because GPU code is compiled as if there were no NaNs.
  const auto is_nan = [&](const Expr& bits) { return (bits & magnitude) > infinity; };
  result = bits_of(result);
  result = select(is_nan(result), ~magnitude | infinity | quiet, result);
  for (const Expr& operand : std::views::reverse(operands)) {
    result = select(is_nan(bits_of(operand)), bits_of(operand) | quiet, result);
  }
  return reinterpret(type, result);
}

}  // namespace calotype::generators
