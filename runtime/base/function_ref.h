#pragma once

#include <type_traits>
#include <utility>

// A reference to a callable.
namespace calotype {

template <typename Signature>
class FunctionRef;

/// A parameter that takes any callable. Unlike std::function it never allocates, and must not
/// outlive what it was given.
template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <typename Callable>
    requires std::is_invocable_v<const Callable&, Arguments...>
  FunctionRef(const Callable& callable)  // NOLINT(misc-explicit-constructor)
      : callable_(static_cast<const void*>(&callable)),
        call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(callable_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace calotype
