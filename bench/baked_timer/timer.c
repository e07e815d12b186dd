/* Prints the seconds for one call, and a hash of its result.
 *
 *   timer square|average LENGTH
 *   timer FILTER SOURCE_WIDTH SOURCE_HEIGHT WIDTH HEIGHT
 */

#include <calotype_kernels.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { most_bytes = 1 << 22 };
static _Alignas(64) uint8_t input[most_bytes];
static _Alignas(64) uint8_t output[most_bytes];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  int n[4] = {0};
  for (int k = 2; k < argc; ++k) {
    n[k - 2] = atoi(argv[k]);
  }
  /* As floats too they are ordinary numbers. */
  for (int k = 0; k < most_bytes; ++k) {
    input[k] = (uint8_t)(k % 4 == 3 ? 0x40 : rand());
  }
  const int squares = strcmp(argv[1], "square") == 0;
  calotype_resizer* resizer =
      argc > 3 ? calotype_resizer_new(argv[1], n[0], n[1], n[2], n[3]) : NULL;

  double seconds = 0;
  long calls = 1;
  for (; seconds < 0.03; calls *= 2) {
    const double start = now();
    for (long k = 0; k < calls; ++k) {
      const calotype_status status =
          argc > 3  ? calotype_resize(resizer, input, 1, n[0], output, n[2], "simd")
          : squares ? calotype_square("f32", input, output, n[0], "simd")
                    : calotype_average("u8", input, input + n[0], output, n[0], "simd");
      if (status != CALOTYPE_OK) {
        fprintf(stderr, "%s\n", calotype_last_error());
        return 1;
      }
    }
    seconds = now() - start;
  }
  uint32_t hash = 0;
  for (int k = 0; k < most_bytes; ++k) {
    hash = hash * 31 + output[k];
  }
  printf("%g %u\n", seconds / (double)(calls / 2), hash);
  calotype_resizer_free(resizer);
  return 0;
}
