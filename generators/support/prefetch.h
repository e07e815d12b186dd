#pragma once

#include <Halide.h>

#include <map>
#include <string>

// A prefetch of one address that is known only at run time. Func::prefetch() would fetch all that
// an index could reach, and its only hint is `nta`.
namespace calotype::generators {

/// Which cache a line goes to, by the names of x86's instructions. The values are LLVM's.
enum class PrefetchHint { nta, t2, t1, t0 };

inline std::map<std::string, PrefetchHint> prefetch_hint_names() {
  return {{"nta", PrefetchHint::nta},
          {"t2", PrefetchHint::t2},
          {"t1", PrefetchHint::t1},
          {"t0", PrefetchHint::t0}};
}

/// Returns `value` unchanged, as Halide's likely() does, and asks for the element at `offset` of
/// `buffer`. The loop around it must be scalar.
inline Halide::Expr with_prefetch(const Halide::Expr& value, const Halide::ImageParam& buffer,
                                  const Halide::Expr& offset, PrefetchHint hint) {
  using namespace Halide;
  using Internal::Call;
  constexpr int for_reading = 0;
  constexpr int data_cache = 1;
  const Expr start = Internal::Variable::make(Handle(), buffer.name(), buffer.parameter());
  const Expr address = reinterpret(
      Handle(), reinterpret<uint64_t>(start) + cast<uint64_t>(offset) * buffer.type().bytes());
  const Expr fetch =
      Call::make(Int(32), "llvm.prefetch.p0",
                 {address, for_reading, static_cast<int>(hint), data_cache}, Call::Extern);
  return Call::make(value.type(), Call::return_second, {fetch, value}, Call::Intrinsic);
}

}  // namespace calotype::generators
