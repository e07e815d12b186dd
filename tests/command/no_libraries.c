// For LD_PRELOAD. Ends the process with status 77 when libjpeg or libpng is asked for pixels.

#include <unistd.h>

void jpeg_read_scanlines(void) {
  _exit(77);
}

void png_read_row(void) {
  _exit(77);
}
