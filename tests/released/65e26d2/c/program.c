/* Uses what is new in the generated kernels. */

#include <calotype_kernels.h>
#include <stdio.h>

int main(void) {
  uint8_t source[6][8][4], out[3][4][4];
  for (int k = 0; k < 6 * 8 * 4; ++k) {
    source[k / 32][k / 4 % 8][k % 4] = (uint8_t)k;
  }
  calotype_resizer* nearest = calotype_resizer_new("nearest", 8, 6, 4, 3);
  int failures = calotype_resize_channels(nearest, &source[0][0][0], 4, sizeof source[0],
                                          &out[0][0][0], sizeof out[0], NULL) != CALOTYPE_OK;
  for (int k = 0; k < 3 * 4 * 4; ++k) {
    failures += out[k / 16][k / 4 % 4][k % 4] != source[k / 16 * 2][k / 4 % 4 * 2][k % 4];
  }
  calotype_resizer_free(nearest);
  puts(failures ? "failed" : "passed");
  return failures != 0;
}
