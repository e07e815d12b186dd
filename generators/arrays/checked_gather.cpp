#include "generators/arrays/gather_base.h"
#include "generators/support/element_type.h"
#include "generators/support/planes.h"
#include "generators/support/windows.h"

namespace calotype::generators {
namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

/// Lets only the threads that have something to report write to the flag, which all of them share.
class StoreFlagOnlyIfSet : public Internal::IRMutator {
 protected:
  using IRMutator::visit;

  Internal::Stmt visit(const Internal::Store* store) override {
    if (store->name != "output.1") {
      return store;
    }
    return Internal::IfThenElse::make(store->value != 0, store);
  }
};

/// The generator `gather` for a GPU that holds the indices: one launch both checks and gathers.
/// If any index is out of range, the flag is set to `ticket`, and the elements are of no use.
/// Otherwise the flag stays as it was, so a new ticket for each call spares clearing it.
class CheckedGather : public GatherBase<CheckedGather> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::gpu, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u64"};

  /// Minus the size, or 0 for an unsigned index.
  Input<int64_t> i_lowest{"i_lowest"};
  Input<int64_t> j_lowest{"j_lowest"};
  Input<uint64_t> ticket{"ticket"};
  /// The elements, and then the flag: one word, as a buffer of the same sizes with strides of 0.
  Output<Func>* output = nullptr;

  void configure() {
    source.set_type(element_type(dtype));
    output = add_output<Func>("output", {element_type(dtype), UInt(64)}, 2);
  }

  void generate() {
    const Expr is_outside = i(x, y) < i_lowest || i(x, y) >= i_size ||
                            (j_size > 0 && (j(x, y) < j_lowest || j(x, y) >= j_size));
    const Expr offset =
        offset_of(select(is_outside, i64(0), i(x, y)), select(is_outside, i64(0), j(x, y)));
    (*output)(x, y) = {at_offset(source, offset), select(is_outside, ticket, u64(0))};
  }

  void schedule() {
    const Func result = *output;
    const OutputImageParam elements = result.output_buffers()[0];
    constrain_windows(source);
    allow_any_strides({i, j, elements});
    result.output_buffers()[1].dim(0).set_stride(0).dim(1).set_stride(0);
    spread_elements_over_blocks(result);
    get_pipeline().add_custom_lowering_pass(new StoreFlagOnlyIfSet);
  }
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::CheckedGather, checked_gather)
