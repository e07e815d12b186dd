add_halide_generator(calotype_generators SOURCES average.cpp gather.cpp index_check.cpp planes.cpp
  resize.cpp shuffle_lowering.cpp square.cpp transposed_strips.cpp)
# A generator runs for a moment; optimising it would only slow the build.
target_compile_options(calotype_generators PRIVATE -O0 -g0)
target_include_directories(calotype_generators SYSTEM PRIVATE
  $<TARGET_PROPERTY:Halide::Halide,INTERFACE_INCLUDE_DIRECTORIES>)

add_halide_runtime(calotype_halide_runtime TARGETS ${Halide_CMAKE_TARGET})
add_library(calotype_kernels INTERFACE)

# Gather moves bits, and an integer's square has the same bits whatever its sign, so one type of
# each width serves.
add_kernel(gather TYPES u8 u16 u32 u64 METHODS elements rows CPU scalar simd parallel
  FEATURES large_buffers)
add_kernel(gather GENERATOR index_check TYPES i64 METHODS check CPU scalar simd parallel)
add_kernel(square TYPES u8 i16 i32 i64 f32 f64 CPU scalar simd parallel FEATURES large_buffers)
add_kernel(average TYPES u8 i8 u16 i16 u32 i32 u64 i64 f32 f64 CPU scalar simd parallel
  FEATURES large_buffers)
add_kernel(resize TYPES u8 METHODS nearest linear halve wide area pillow CPU scalar simd parallel)

write_variant_table()
