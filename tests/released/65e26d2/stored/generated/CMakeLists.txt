# Calotype's kernels for x86-64-linux-avx-avx2-f16c-fma-sse41.
#
# In your project: add_subdirectory(<this folder>), and link calotype::kernels.
# On its own this builds example.c.
cmake_minimum_required(VERSION 3.21)
project(calotype_kernels LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(calotype_generated STATIC
  src/runtime/portable/resize_batch_table.cpp
  src/runtime/portable/resize_groups.cpp
  src/runtime/portable/resize_tables.cpp
  src/runtime/portable/resize_taps_opencv.cpp
  src/runtime/portable/resize_taps_pillow.cpp
  src/runtime/portable/scratch.cpp
  src/runtime/standalone/arrays.cpp
  src/runtime/standalone/calls.cpp
  src/runtime/standalone/resize.cpp)
add_library(calotype::kernels ALIAS calotype_generated)
set_target_properties(calotype_generated PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(calotype_generated PRIVATE cxx_std_20)
target_include_directories(calotype_generated PUBLIC include PRIVATE src)
# Fast math or a fused multiply-add would change the weight tables, and so the pixels.
if(MSVC)
  target_compile_options(calotype_generated PRIVATE /fp:strict /EHsc)
else()
  target_compile_options(calotype_generated PRIVATE -fno-fast-math -ffp-contract=off)
endif()

# Halide's runtime comes last, since the others need it.
set(libraries
  lib/calotype_average_f32_scalar.a
  lib/calotype_average_u8_scalar.a
  lib/calotype_gather_u32_elements_scalar.a
  lib/calotype_gather_u32_rows_scalar.a
  lib/calotype_gather_u8_elements_scalar.a
  lib/calotype_gather_u8_rows_scalar.a
  lib/calotype_resize_u8_area_scalar.a
  lib/calotype_resize_u8_halve_scalar.a
  lib/calotype_resize_u8_linear_scalar.a
  lib/calotype_resize_u8_nearest_scalar.a
  lib/calotype_resize_u8_pillow_scalar.a
  lib/calotype_resize_u8_wide_scalar.a
  lib/calotype_square_f32_scalar.a
  lib/calotype_square_u8_scalar.a
  lib/calotype_halide_runtime.a)
list(TRANSFORM libraries PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
target_link_libraries(calotype_generated PUBLIC ${libraries})
if(EMSCRIPTEN)
  target_compile_options(calotype_generated PRIVATE -fexceptions)
  target_link_options(calotype_generated PUBLIC -fexceptions)
else()
  find_package(Threads REQUIRED)
  target_link_libraries(calotype_generated PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_executable(example example.c)
  target_link_libraries(example PRIVATE calotype::kernels)
endif()
