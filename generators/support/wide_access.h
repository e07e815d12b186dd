#pragma once

#include <Halide.h>

#include <vector>

// Lets a GPU's thread move 16 bytes in one instruction, whatever the size of the elements.
namespace calotype::generators {

inline constexpr int wide_bytes = 16;

/// The condition that each plane is a single dense row of whole, aligned pieces of 16 bytes.
inline Halide::Expr are_wide_rows(const std::vector<Halide::OutputImageParam>& planes) {
  using namespace Halide;
  using Internal::Call;
  const OutputImageParam& first = planes.front();
  Expr wide = first.height() == 1 && first.width() % (wide_bytes / first.type().bytes()) == 0;
  for (const OutputImageParam& plane : planes) {
    const Expr buffer = Internal::Variable::make(type_of<halide_buffer_t*>(),
                                                 plane.name() + ".buffer", plane.parameter());
    const Expr address = Call::make(UInt(64), Call::buffer_get_device, {buffer}, Call::Extern);
    wide = wide && plane.dim(0).stride() == 1 && address % wide_bytes == 0;
  }
  return wide;
}

/// For CUDA, Halide makes 128-bit accesses only of four 32-bit lanes, and moves bytes one by one.
class WidenAccesses : public Halide::Internal::IRMutator {
 protected:
  using IRMutator::visit;

  Halide::Expr visit(const Halide::Internal::Load* load) override {
    using namespace Halide::Internal;
    const Halide::Expr index = wide_index(load->type, load->index, load->predicate);
    if (!index.defined()) {
      return IRMutator::visit(load);
    }
    return reinterpret(load->type, Load::make(Halide::UInt(128), load->name, index, load->image,
                                              load->param, const_true(), {}));
  }

  Halide::Internal::Stmt visit(const Halide::Internal::Store* store) override {
    using namespace Halide::Internal;
    const Halide::Expr index = wide_index(store->value.type(), store->index, store->predicate);
    if (!index.defined()) {
      return IRMutator::visit(store);
    }
    return Store::make(store->name, reinterpret(Halide::UInt(128), mutate(store->value)), index,
                       store->param, const_true(), {});
  }

 private:
  /// The index in 16-byte units, if this is a whole dense vector.
  static Halide::Expr wide_index(Halide::Type type, const Halide::Expr& index,
                                 const Halide::Expr& predicate) {
    const auto* ramp = index.as<Halide::Internal::Ramp>();
    const bool wide = ramp != nullptr && is_const_one(ramp->stride) && is_const_one(predicate) &&
                      type.bytes() * type.lanes() == wide_bytes;
    return wide ? simplify(ramp->base / type.lanes()) : Halide::Expr();
  }
};

/// Makes each dense vector of 16 bytes one load or store. They must be aligned.
inline void widen_accesses(Halide::Pipeline pipeline, const Halide::Target& target) {
  if (target.has_feature(Halide::Target::CUDA)) {
    pipeline.add_custom_lowering_pass(new WidenAccesses);
  }
}

}  // namespace calotype::generators
