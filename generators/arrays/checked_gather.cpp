#include "generators/support/element_type.h"
#include "generators/support/gpu_schedule.h"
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
class CheckedGather : public Generator<CheckedGather> {
 public:
  GeneratorParam<ScheduleKind> schedule_kind{"schedule", ScheduleKind::gpu, schedule_names()};
  GeneratorParam<std::string> dtype{"dtype", "u64"};

  // As in gather.cpp. A `j_size` of 0 means that there is no second index.
  Input<Buffer<void, 2>> source{"source"};
  Input<int64_t> origin{"origin"};
  Input<Buffer<int64_t, 2>> i{"i"};
  Input<int64_t> i_size{"i_size"};
  Input<int64_t> i_stride{"i_stride"};
  Input<Buffer<int64_t, 2>> j{"j"};
  Input<int64_t> j_size{"j_size"};
  Input<int64_t> j_stride{"j_stride"};
  Input<int64_t> x_stride{"x_stride"};
  Input<int64_t> y_stride{"y_stride"};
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
    const auto along = [&](const Expr& index, const Expr& count, const Expr& stride) {
      return select(is_outside, i64(0), index + (count & (index >> 63))) * stride;
    };
    const Expr offset = origin + along(i(x, y), i_size, i_stride) +
                        along(j(x, y), j_size, j_stride) + x * x_stride + y * y_stride;
    (*output)(x, y) = {at_offset(source, offset), select(is_outside, ticket, u64(0))};
  }

  void schedule() {
    Func result = *output;
    const OutputImageParam elements = result.output_buffers()[0];
    constrain_windows(source);
    allow_any_strides({i, j, elements});
    result.output_buffers()[1].dim(0).set_stride(0).dim(1).set_stride(0);
    // With no guards between them, a thread's four loads are all in flight at once.
    spread_over_blocks(
        result.specialize(elements.height() == 1 && elements.width() >= block_elements), x,
        TailStrategy::ShiftInwards);
    spread_plane_over_blocks(result, x, y);
    get_pipeline().add_custom_lowering_pass(new StoreFlagOnlyIfSet);
  }

 private:
  Var x{"x"}, y{"y"};
};

}  // namespace
}  // namespace calotype::generators

HALIDE_REGISTER_GENERATOR(calotype::generators::CheckedGather, checked_gather)
