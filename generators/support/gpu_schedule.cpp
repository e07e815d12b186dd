#include "generators/support/gpu_schedule.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::Internal;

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

class StoreOnlyIfNonzero : public IRMutator {
 public:
  explicit StoreOnlyIfNonzero(std::string name) : name_(std::move(name)) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const Store* store) override {
    return store->name == name_ ? IfThenElse::make(store->value != 0, store) : store;
  }

 private:
  std::string name_;
};

}  // namespace

void spread_plane_over_blocks(Stage stage, const Var& x, const Var& y) {
  const Var k("k");
  const Var block("block");
  const Var step("step");
  const Var thread("thread");
  stage.fuse(x, y, k)
      .split(k, block, k, block_elements, TailStrategy::GuardWithIf)
      .split(k, step, thread, block_threads)
      .reorder(step, thread, block)
      .unroll(step)
      .gpu_blocks(block)
      .gpu_threads(thread);
}

void drop_checks_in_kernels(Pipeline pipeline) {
  pipeline.add_custom_lowering_pass(new DropChecksInKernels);
}

void store_only_if_nonzero(Pipeline pipeline, const OutputImageParam& output) {
  pipeline.add_custom_lowering_pass(new StoreOnlyIfNonzero(output.name()));
}

Expr unfused(const Expr& product, const Expr& zero) {
  const Expr bits = reinterpret(UInt(product.type().bits()), product);
  return reinterpret(product.type(), bits ^ cast(bits.type(), zero));
}

}  // namespace calotype::generators
