set(sources average.cpp device_tensors.cpp gather.cpp gpu_schedule.cpp index_check.cpp planes.cpp
  resize.cpp resize_arithmetic.cpp resize_batch.cpp shuffle_lowering.cpp square.cpp
  transposed_strips.cpp)

if(CALOTYPE_KERNELS_FROM)
  import_generated(calotype_halide_runtime)
  target_link_libraries(calotype_halide_runtime INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
  foreach(tool calotype_generators calotype_loop_nests)
    add_executable(${tool} IMPORTED)
    set_target_properties(${tool} PROPERTIES IMPORTED_LOCATION ${CALOTYPE_KERNELS_FROM}/bin/${tool})
  endforeach()
else()
  add_library(calotype_generator_objects OBJECT ${sources})
  target_link_libraries(calotype_generator_objects PUBLIC Halide::Halide)
  # A generator runs for a moment; optimising it would only slow the build.
  target_compile_options(calotype_generator_objects PUBLIC -O0 -g0)
  add_executable(calotype_generators)
  target_link_libraries(calotype_generators PRIVATE calotype_generator_objects Halide::Generator)
  add_executable(calotype_loop_nests loop_nests.cpp)
  target_link_libraries(calotype_loop_nests PRIVATE calotype_generator_objects)
  add_halide_runtime(calotype_halide_runtime TARGETS ${Halide_CMAKE_TARGET})
endif()
add_library(calotype_kernels INTERFACE)

set(everywhere CPU scalar simd parallel GPU cuda opencl)
set(words u8 u16 u32 u64)

add_kernel(resize GPU_GENERATOR resize_batch TYPES u8 METHODS nearest linear wide area pillow
  ${everywhere} AUTOSCHEDULE u8.linear)
add_kernel(resize TYPES u8 METHODS halve CPU scalar simd parallel)

# Gather moves bits, and an integer's square has the same bits whatever its sign, so one type of
# each width serves.
add_kernel(gather TYPES ${words} METHODS elements rows ${everywhere} FEATURES large_buffers
  AUTOSCHEDULE u64.elements)
add_kernel(gather GENERATOR index_check TYPES i64 METHODS check ${everywhere})
add_kernel(square TYPES u8 i16 i32 i64 f32 f64 ${everywhere} FEATURES large_buffers
  AUTOSCHEDULE f32)
add_kernel(average TYPES ${words} i8 i16 i32 i64 f32 f64 ${everywhere} FEATURES large_buffers
  AUTOSCHEDULE u8)

# What a Tensor on a GPU is made of. convert's method is the width that it converts from.
add_kernel(fill TYPES ${words} GPU cuda opencl)
add_kernel(copy TYPES ${words} GPU cuda opencl)
add_kernel(convert TYPES ${words} METHODS ${words} GPU cuda opencl USES_DOUBLES)
add_kernel(tabulate TYPES ${words} GPU cuda opencl USES_DOUBLES)

write_variant_table(${sources})
