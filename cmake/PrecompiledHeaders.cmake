# Parsing the same few headers is nearly half of all the compiling.

set(CALOTYPE_COMMON_HEADERS <algorithm> <array> <atomic> <chrono> <cmath> <filesystem> <fstream>
  <functional> <map> <memory> <mutex> <optional> <span> <sstream> <string> <thread> <variant>
  <vector> <fmt/format.h>)

# Makes `target` use those that `owner` has compiled, which needs the same code model.
function(reuse_headers target owner)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${target} PRIVATE -fPIC)
  target_precompile_headers(${target} REUSE_FROM ${owner})
endfunction()
