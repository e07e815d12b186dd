#include "generators/support/half_words.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::Internal;

/// Stands for the operation until the loops have been vectorised.
Expr placeholder(const Type& type, const std::string& name, const Expr& a, const Expr& b) {
  return Call::make(type, name, {a, b}, Call::PureExtern);
}

class HalfWordLowering : public IRMutator {
 protected:
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    if (!starts_with(call->name, "halves_")) {
      return IRMutator::visit(call);
    }
    const int lanes = call->type.lanes();
    const Expr a = Reinterpret::make(Int(16, 2 * lanes), mutate(call->args[0]));
    const Expr b = Reinterpret::make(Int(16, 2 * lanes), mutate(call->args[1]));
    if (call->name == "halves_dot") {
      return VectorReduce::make(VectorReduce::Add, widening_mul(a, b), lanes);
    }
    const auto bits = [&](const Expr& half) { return reinterpret(UInt(16, 2 * lanes), half); };
    const auto byte = [&](const Expr& half) { return bits(clamp(half >> 2, 0, 255)); };
    return Reinterpret::make(
        call->type, call->name == "halves_multiply" ? bits(a) * bits(b) : byte(a) | (byte(b) << 8));
  }
};

}  // namespace

Expr halves(int low, int high) {
  return Expr(static_cast<uint32_t>(low & 0xffff) | static_cast<uint32_t>(high) << 16);
}

Expr join_halves(const Expr& low, const Expr& high, int shift) {
  return ((reinterpret<uint32_t>(low) >> shift) & 0xffff) |
         ((reinterpret<uint32_t>(high) << (16 - shift)) & halves(0, -1));
}

Expr multiply_halves(const Expr& a, const Expr& b) {
  return placeholder(UInt(32), "halves_multiply", a, b);
}

Expr dot_halves(const Expr& a, const Expr& b) {
  return placeholder(Int(32), "halves_dot", a, b);
}

Expr quarters_as_bytes(const Expr& a, const Expr& b) {
  return placeholder(UInt(32), "halves_bytes", a, b);
}

void lower_half_words(Pipeline pipeline) {
  pipeline.add_custom_lowering_pass(new HalfWordLowering);
}

}  // namespace calotype::generators
