/* Uses every function of the generated kernels. */

#include <calotype_kernels.h>
#include <stdio.h>
#include <string.h>

static int failures;

static void check(int holds, int line, const char* text) {
  if (!holds) {
    fprintf(stderr, "line %d: %s\n", line, text);
    ++failures;
  }
}

#define CHECK(condition) check(condition, __LINE__, #condition)

static void elementwise(const char* schedule) {
  enum { count = 70 };
  float x[count], squares[count];
  uint8_t a[count], b[count], out[count];
  for (int k = 0; k < count; ++k) {
    x[k] = (float)k - 9.5F;
    a[k] = (uint8_t)(255 - k);
    b[k] = (uint8_t)(3 * k);
  }
  CHECK(calotype_square("f32", x, squares, count, schedule) == CALOTYPE_OK);
  CHECK(calotype_average("u8", a, b, out, count, schedule) == CALOTYPE_OK);
  CHECK(calotype_square("u8", b, b, count, schedule) == CALOTYPE_OK);
  for (int k = 0; k < count; ++k) {
    CHECK(squares[k] == x[k] * x[k]);
    CHECK(out[k] == (255 + 2 * k) / 2);
    CHECK(b[k] == 9 * k * k % 256);
  }
}

static void gather(const char* schedule) {
  const float matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const int64_t i[] = {-1, 0}, j[] = {1, -1}, outside[] = {0, 2};
  float out[6] = {0};
  CHECK(calotype_gather("f32", matrix, 2, 3, outside, j, out, 2, schedule) ==
        CALOTYPE_BAD_ARGUMENT);
  CHECK(out[0] == 0);
  CHECK(calotype_gather("f32", matrix, 2, 3, i, j, out, 2, schedule) == CALOTYPE_OK);
  CHECK(out[0] == 5 && out[1] == 3);
  CHECK(calotype_gather("f32", matrix, 2, 3, i, NULL, out, 2, schedule) == CALOTYPE_OK);
  CHECK(memcmp(out, matrix[1], sizeof matrix[1]) == 0);
  CHECK(memcmp(out + 3, matrix[0], sizeof matrix[0]) == 0);
}

static void resize(const char* schedule) {
  /* The rows of `gray` and `out` are longer than the pictures', to try the strides. */
  uint8_t gray[6][10], rgb[6][8][3], out[3][5] = {{0}};
  for (int k = 0; k < (int)sizeof gray; ++k) {
    ((uint8_t*)gray)[k] = (uint8_t)(k * k);
  }
  for (int k = 0; k < (int)sizeof rgb; ++k) {
    ((uint8_t*)rgb)[k] = (uint8_t)(37 * k);
  }
  calotype_resizer* linear = calotype_resizer_new("linear", 8, 6, 4, 3);
  calotype_resizer* nearest = calotype_resizer_new("nearest", 8, 6, 4, 3);
  CHECK(calotype_resize(linear, &gray[0][0], 1, 10, &out[0][0], 5, schedule) == CALOTYPE_OK);
  for (int y = 0; y < 6; y += 2) {
    for (int x = 0; x < 8; x += 2) {
      const int sum = gray[y][x] + gray[y][x + 1] + gray[y + 1][x] + gray[y + 1][x + 1];
      CHECK(out[y / 2][x / 2] == (sum + 2) / 4);
    }
  }
  CHECK(calotype_resize(nearest, &rgb[0][0][0], 3, 24, &out[0][0], 5, schedule) == CALOTYPE_OK);
  for (int y = 0; y < 6; y += 2) {
    for (int x = 0; x < 8; x += 2) {
      const uint8_t* p = rgb[y][x];
      CHECK(out[y / 2][x / 2] == (9798 * p[0] + 19235 * p[1] + 3735 * p[2] + 16384) >> 15);
    }
    CHECK(out[y / 2][4] == 0);
  }
  calotype_resizer_free(linear);
  calotype_resizer_free(nearest);
}

static void failing(void) {
  double x = 2;
  CHECK(calotype_resizer_new("no such filter", 8, 6, 4, 3) == NULL);
  CHECK(strlen(calotype_last_error()) > 0);
  const calotype_status status = calotype_square("f64", &x, &x, 1, NULL);
  CHECK(status == CALOTYPE_NOT_GENERATED && x == 2);
  CHECK(CALOTYPE_OK == 0 && CALOTYPE_BAD_ARGUMENT == 1);
  CHECK(CALOTYPE_NOT_GENERATED == 2 && CALOTYPE_FAILED == 3);
}

int main(void) {
  const char* schedules[] = {NULL, "auto", "scalar"};
  for (int k = 0; k < 3; ++k) {
    elementwise(schedules[k]);
    gather(schedules[k]);
    resize(schedules[k]);
  }
  failing();
  puts(failures ? "failed" : "passed");
  return failures != 0;
}
