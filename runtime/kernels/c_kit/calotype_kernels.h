#ifndef CALOTYPE_KERNELS_H
#define CALOTYPE_KERNELS_H

/* Calotype's kernels for C and C++, as `scripts/generate` made them. Any thread may call them.
 *
 * Arrays are dense, on the host, and aligned to their elements' size.
 * `dtype` is "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f32" or "f64".
 * `schedule` is "scalar", "simd", "parallel", "cuda" or "opencl". NULL and "auto" pick among those
 * that were generated, and take a GPU only if there is nothing else. Every one gives the same
 * bytes, but for the bits of a NaN.
 */

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum calotype_status {
  CALOTYPE_OK = 0,
  CALOTYPE_BAD_ARGUMENT,
  /* The kernel, type or schedule was left out, or another size was baked in. */
  CALOTYPE_NOT_GENERATED,
  /* Out of memory, or a GPU that is missing or reported an error. */
  CALOTYPE_FAILED
} calotype_status;

/* The cause of this thread's latest failure. It lasts until the next. */
const char* calotype_last_error(void);

/* out = x * x. Integers wrap. `out` may be `x`. */
calotype_status calotype_square(const char* dtype, const void* x, void* out, int64_t count,
                                const char* schedule);

/* out = (a + b) / 2. Integers round down and never overflow. `out` may be `a` or `b`. */
calotype_status calotype_average(const char* dtype, const void* a, const void* b, void* out,
                                 int64_t count, const char* schedule);

/* out[k] = matrix[i[k]][j[k]] for k below `count`; if `j` is NULL, the whole row matrix[i[k]].
 * A negative index counts from the end. One that is out of range is an error, and nothing is
 * written.
 */
calotype_status calotype_gather(const char* dtype, const void* matrix, int64_t rows,
                                int64_t columns, const int64_t* i, const int64_t* j, void* out,
                                int64_t count, const char* schedule);

/* The weights for one filter and one pair of sizes. Make it once, and use it for every picture. */
typedef struct calotype_resizer calotype_resizer;

/* `filter` is one of `calotype prep`'s, such as "linear" or "pil-bicubic". NULL on failure. */
calotype_resizer* calotype_resizer_new(const char* filter, int source_width, int source_height,
                                       int width, int height);
void calotype_resizer_free(calotype_resizer* resizer);

/* From 8-bit gray (1 channel) or RGB (3) to gray. A stride is the bytes from one row to the next.
 */
calotype_status calotype_resize(const calotype_resizer* resizer, const uint8_t* source,
                                int channels, ptrdiff_t source_stride, uint8_t* out,
                                ptrdiff_t out_stride, const char* schedule);

/* The same for 1 to 4 interleaved channels, which `out` has too. Each is resized alone. */
calotype_status calotype_resize_channels(const calotype_resizer* resizer, const uint8_t* source,
                                         int channels, ptrdiff_t source_stride, uint8_t* out,
                                         ptrdiff_t out_stride, const char* schedule);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
