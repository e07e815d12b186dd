/* Calls each of the four kernels, and checks what it gives: example [SCHEDULE]. It fails if none
 * could run, as with other sizes baked in. */

#include <stdio.h>
#include <string.h>

#include "calotype_config.h"
#include "calotype_kernels.h"

static int passes = 0;
static int failures = 0;

static void report(const char* kernel, calotype_status status, const void* result,
                   const void* expected, size_t bytes) {
  if (status == CALOTYPE_NOT_GENERATED) {
    printf("%s: skipped: %s\n", kernel, calotype_last_error());
  } else if (status != CALOTYPE_OK || memcmp(result, expected, bytes) != 0) {
    printf("%s: FAILED: %s\n", kernel,
           status == CALOTYPE_OK ? "wrong result" : calotype_last_error());
    ++failures;
  } else {
    printf("%s: ok\n", kernel);
    ++passes;
  }
}

int main(int argc, char** argv) {
  const char* schedule = argc > 1 ? argv[1] : "auto";

  const double matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const int64_t i[] = {1, 0};
  const int64_t j[] = {0, -1};
  double picked[2];
  report("gather", calotype_gather("f64", matrix, 2, 3, i, j, picked, 2, schedule), picked,
         (double[]){4, 3}, sizeof picked);

  float x[] = {1.5F, -2, 3};
  report("square", calotype_square("f32", x, x, 3, schedule), x, (float[]){2.25F, 4, 9}, sizeof x);

  const uint8_t a[] = {255, 0, 7};
  const uint8_t b[] = {255, 1, 10};
  uint8_t mean[3];
  report("average", calotype_average("u8", a, b, mean, 3, schedule), mean, (uint8_t[]){255, 0, 8},
         sizeof mean);

  const uint8_t picture[2][4] = {{0, 10, 100, 200}, {20, 30, 100, 200}};
  uint8_t small[2];
  const calotype_status if_none = CALOTYPE_FILTER[0] ? CALOTYPE_NOT_GENERATED : CALOTYPE_FAILED;
  calotype_resizer* resizer = calotype_resizer_new("linear", 4, 2, 2, 1);
  report("resize",
         resizer ? calotype_resize(resizer, picture[0], 1, 4, small, 2, schedule) : if_none, small,
         (uint8_t[]){15, 150}, sizeof small);
  calotype_resizer_free(resizer);

  return failures > 0 || passes == 0;
}
