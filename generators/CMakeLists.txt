if(CALOTYPE_KERNELS_FROM)
  import_generated(calotype_halide_runtime)
  target_link_libraries(calotype_halide_runtime INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
else()
  add_halide_generator(calotype_generators SOURCES average.cpp device_tensors.cpp gather.cpp
    gpu_schedule.cpp index_check.cpp planes.cpp resize.cpp resize_arithmetic.cpp resize_batch.cpp
    shuffle_lowering.cpp square.cpp transposed_strips.cpp)
  # A generator runs for a moment; optimising it would only slow the build.
  target_compile_options(calotype_generators PRIVATE -O0 -g0)
  target_include_directories(calotype_generators SYSTEM PRIVATE
    $<TARGET_PROPERTY:Halide::Halide,INTERFACE_INCLUDE_DIRECTORIES>)
  add_halide_runtime(calotype_halide_runtime TARGETS ${Halide_CMAKE_TARGET})
endif()
add_library(calotype_kernels INTERFACE)

set(everywhere CPU scalar simd parallel GPU cuda opencl)
set(words u8 u16 u32 u64)

add_kernel(resize GPU_GENERATOR resize_batch TYPES u8 METHODS nearest linear wide area pillow
  ${everywhere})
add_kernel(resize TYPES u8 METHODS halve CPU scalar simd parallel)

# Gather moves bits, and an integer's square has the same bits whatever its sign, so one type of
# each width serves.
add_kernel(gather TYPES ${words} METHODS elements rows ${everywhere} FEATURES large_buffers)
add_kernel(gather GENERATOR index_check TYPES i64 METHODS check ${everywhere})
add_kernel(square TYPES u8 i16 i32 i64 f32 f64 ${everywhere} FEATURES large_buffers)
add_kernel(average TYPES ${words} i8 i16 i32 i64 f32 f64 ${everywhere} FEATURES large_buffers)

# What a Tensor on a GPU is made of. convert's method is the width that it converts from.
add_kernel(fill TYPES ${words} GPU cuda opencl)
add_kernel(copy TYPES ${words} GPU cuda opencl)
add_kernel(convert TYPES ${words} METHODS ${words} GPU cuda opencl USES_DOUBLES)
add_kernel(tabulate TYPES ${words} GPU cuda opencl USES_DOUBLES)

write_variant_table()
