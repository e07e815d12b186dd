add_halide_generator(calotype_generators SOURCES resize.cpp shuffle_lowering.cpp transposed_strips.cpp)
# A generator runs for a moment; optimising it would only slow the build.
target_compile_options(calotype_generators PRIVATE -O0 -g0)
target_include_directories(calotype_generators SYSTEM PRIVATE
  $<TARGET_PROPERTY:Halide::Halide,INTERFACE_INCLUDE_DIRECTORIES>)

add_halide_runtime(calotype_halide_runtime TARGETS ${Halide_CMAKE_TARGET})
add_library(calotype_kernels INTERFACE)

add_kernel(resize TYPES u8 METHODS nearest linear halve wide area pillow CPU scalar simd parallel)

write_variant_table()
