#pragma once

#include <array>
#include <cstdio>  // jpeglib.h needs FILE.

#include <jpeglib.h>

#include "runtime/codecs/error_trap.h"

// Catches libjpeg's errors, for the decoder and the encoder.
namespace calotype {

/// libjpeg's error handling, silent and aimed at a trap.
struct JpegErrors : jpeg_error_mgr {
  JpegErrors() : jpeg_error_mgr() {
    jpeg_std_error(this);
    error_exit = fail;
    output_message = [](j_common_ptr /*codec*/) {};
  }

  /// Ends the attempt with libjpeg's current message.
  [[noreturn]] static void fail(j_common_ptr codec) {
    std::array<char, JMSG_LENGTH_MAX> text{};
    codec->err->format_message(codec, text.data());
    static_cast<JpegErrors*>(codec->err)->trap.fail(text.data());
  }

  ErrorTrap trap;
};

}  // namespace calotype
