# A new generator also gets a line below, which makes CMake look again.
file(GLOB sources */*.cpp)
add_generators(${sources})

set(everywhere CPU scalar simd parallel GPU cuda opencl)
set(words u8 u16 u32 u64)

add_kernel(resize GPU_GENERATOR resize_batch PARAMS shuffles=true TYPES u8
  METHODS nearest linear wide area pillow ${everywhere} AUTOSCHEDULE u8.linear)
add_kernel(resize GPU_GENERATOR resize_batch PARAMS shuffles=true TYPES u16 f32 METHODS real
  ${everywhere})
add_kernel(resize GENERATOR halve TYPES u8 u16 f32 METHODS halve CPU scalar simd parallel)
add_kernel(alpha TYPES u8 u16 f32 CPU simd GPU cuda opencl)

# Gather moves bits, and an integer's square has the same bits whatever its sign, so one type of
# each width serves.
add_kernel(gather TYPES ${words} METHODS elements rows ${everywhere} FEATURES large_buffers
  AUTOSCHEDULE u64.elements)
add_kernel(gather GENERATOR index_check TYPES i64 METHODS check CPU scalar simd parallel)
add_kernel(gather TYPES ${words} METHODS checked GPU cuda opencl)
if(CALOTYPE_AUTOSCHEDULERS)
  set(unrolled TRIAL "unrolled schedule=simd unroll=8")
endif()
add_kernel(square TYPES u8 i16 i32 i64 f32 f64 ${everywhere} FEATURES large_buffers
  AUTOSCHEDULE f32 ${unrolled})
add_kernel(average TYPES ${words} i8 i16 i32 i64 f32 f64 ${everywhere} FEATURES large_buffers
  AUTOSCHEDULE u8)

# The last write. It looks values up as their bits, but the CPU computes float32 where it can.
add_kernel(pack TYPES u8 u16 u32 CPU scalar simd GPU cuda opencl FEATURES large_buffers)
add_kernel(pack TYPES f32 CPU scalar simd FEATURES large_buffers)
# The training transforms. Each sample has a thread to itself.
add_kernel(recolor TYPES u8 METHODS gray saturation hue CPU simd)
add_kernel(blend TYPES u8 CPU simd)
add_kernel(sharpen TYPES u8 CPU simd)
add_kernel(mask_bits TYPES u8 CPU simd)
add_kernel(look_up TYPES u8 CPU simd)
add_kernel(box_blur TYPES u8 CPU simd)
add_kernel(warp TYPES u8 METHODS nearest bilinear CPU simd)
add_kernel(warp GENERATOR bicubic_warp TYPES u8 METHODS bicubic CPU simd)

# The JPEG fast path. Each file has a thread to itself.
add_kernel(jpeg_blocks TYPES u8 CPU simd)
add_kernel(jpeg_small_blocks TYPES u8 METHODS half quarter eighth CPU simd)
add_kernel(jpeg_color TYPES u8 CPU simd)

# What a Tensor on a GPU is made of. convert's method is the width that it converts from.
add_kernel(fill TYPES ${words} GPU cuda opencl)
add_kernel(copy TYPES ${words} GPU cuda opencl)
add_kernel(convert TYPES ${words} METHODS ${words} GPU cuda opencl)
add_kernel(tabulate TYPES ${words} GPU cuda opencl USES_DOUBLES)

write_variant_table(${sources})
