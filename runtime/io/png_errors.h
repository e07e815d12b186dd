#pragma once

#include <png.h>

#include "calotype/io/error_trap.h"

// libpng's error callbacks, for a codec whose error pointer is an ErrorTrap.
namespace calotype {

[[noreturn]] inline void trap_png_error(png_structp codec, png_const_charp message) {
  static_cast<ErrorTrap*>(png_get_error_ptr(codec))->fail(message);
}

inline void ignore_png_warning(png_structp /*codec*/, png_const_charp /*message*/) {}

}  // namespace calotype
