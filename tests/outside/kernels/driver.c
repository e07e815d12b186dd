/* Runs one kernel on the bytes of standard input, and writes the result's to standard output.
 *
 *   driver SCHEDULE OUT_BYTES square DTYPE COUNT
 *   driver SCHEDULE OUT_BYTES average DTYPE COUNT                     a, then b
 *   driver SCHEDULE OUT_BYTES gather DTYPE COUNT ROWS COLUMNS PAIRS   i, j if PAIRS, the matrix
 *   driver SCHEDULE OUT_BYTES resize FILTER CHANNELS SOURCE_WIDTH SOURCE_HEIGHT WIDTH HEIGHT
 *   driver SCHEDULE OUT_BYTES resize_channels, and the same
 */

#include <calotype_kernels.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t input[1 << 21];
static uint64_t output[1 << 21];

static calotype_status resize(const char* filter, const int* n, const char* schedule,
                              int keeps_channels) {
  calotype_resizer* resizer = calotype_resizer_new(filter, n[1], n[2], n[3], n[4]);
  if (resizer == NULL) {
    return CALOTYPE_BAD_ARGUMENT;
  }
  const calotype_status status = (keeps_channels ? calotype_resize_channels : calotype_resize)(
      resizer, (const uint8_t*)input, n[0], n[0] * n[1], (uint8_t*)output,
      keeps_channels ? n[0] * n[3] : n[3], schedule);
  calotype_resizer_free(resizer);
  return status;
}

int main(int argc, char** argv) {
  const char* schedule = argv[1];
  const size_t bytes = (size_t)atol(argv[2]);
  const char* kernel = argv[3];
  const char* kind = argv[4];
  int n[5] = {0};
  for (int k = 5; k < argc; ++k) {
    n[k - 5] = atoi(argv[k]);
  }
  const size_t given = fread(input, 1, sizeof input, stdin);
  const int64_t* i = (const int64_t*)input;

  calotype_status status = CALOTYPE_OK;
  if (strcmp(kernel, "square") == 0) {
    status = calotype_square(kind, input, output, n[0], schedule);
  } else if (strcmp(kernel, "average") == 0) {
    status = calotype_average(kind, input, (char*)input + given / 2, output, n[0], schedule);
  } else if (strcmp(kernel, "gather") == 0) {
    status = calotype_gather(kind, i + n[0] * (1 + n[3]), n[1], n[2], i, n[3] ? i + n[0] : NULL,
                             output, n[0], schedule);
  } else {
    status = resize(kind, n, schedule, strcmp(kernel, "resize_channels") == 0);
  }
  if (status != CALOTYPE_OK) {
    fprintf(stderr, "%s\n", calotype_last_error());
    return 1;
  }
  return fwrite(output, 1, bytes, stdout) != bytes;
}
