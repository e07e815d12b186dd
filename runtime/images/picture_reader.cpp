#include "runtime/images/picture_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "calotype/core/thread_pool.h"
#include "calotype/ops/resize.h"
#include "runtime/core/stopwatch.h"
#include "runtime/dispatch/variants.h"
#include "runtime/images/needed_pixels.h"
#include "runtime/ops/orient.h"

namespace calotype {
namespace {

/// Buffers up to this size stay for the next image. They are outside the budget, so the more
/// threads, the smaller.
size_t kept_buffer_bytes() {
  return std::min<size_t>((256 << 20) / threads(), 64 << 20);
}

void check_size(const ImageHeader& header, int64_t max_pixels) {
  const int64_t pixels = int64_t{header.width} * header.height;
  if (pixels > max_pixels) {
    throw Error(ErrorCode::too_large,
                fmt::format("{}x{} is over the limit of {} pixels; --max-pixels raises it",
                            header.width, header.height, max_pixels));
  }
  if (std::max(header.width, header.height) > max_image_side ||
      pixels > max_image_bytes / header.decoded_channels) {
    throw Error(ErrorCode::too_large,
                fmt::format("{}x{} is over 2 GiB when decoded, or over {} pixels a side",
                            header.width, header.height, max_image_side));
  }
}

std::optional<Fingerprint> fingerprint_if_readable(InputFile& file) {
  try {
    return file.fingerprint();
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// The library needs less memory, so it may still succeed.
bool try_fast_path(Decoder& decoder, const FastPath& fast) {
  try {
    return decoder.decode_fast(fast);
  } catch (const std::bad_alloc&) {
    fast.workspace.trim(0);
    return false;
  }
}

/// Frees large buffers on every way out, before their share of the budget is returned.
struct BufferTrimmer {
  ImageBuffer& decoded;
  ImageBuffer& spare;
  InputFile& file;

  ~BufferTrimmer() {
    decoded.trim(kept_buffer_bytes());
    spare.trim(kept_buffer_bytes() / 4 * 3);
    file.trim(kept_buffer_bytes() / 4);
  }
};

}  // namespace

void describe(Outcome& outcome, const ImageHeader& header) {
  outcome.format = header.format;
  outcome.rotated = header.orientation != 1;
  outcome.sixteen_bit = header.bit_depth == 16;
  outcome.cmyk = header.color == "CMYK" || header.color == "YCCK";
}

Outcome PictureReader::load(const std::filesystem::path& path, PictureSink resize) {
  const Stopwatch watch;
  const double resizing_before = times_.resizing;
  Outcome outcome;
  try {
    file_.open(path);
    decode_and_resize(resize, outcome);
    outcome.fingerprint = file_.fingerprint();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) {
      throw error.about(path.native());
    }
    outcome = {error.what()};
    if (error.code() == ErrorCode::bad_data || error.code() == ErrorCode::too_large) {
      outcome.fingerprint = fingerprint_if_readable(file_);
    }
  } catch (const std::bad_alloc&) {
    outcome = {"not enough memory to decode it"};
  }
  // The decoders read as they go, so decoding is whatever the other two stages leave.
  times_.reading += file_.seconds();
  times_.decoding += watch.seconds() - file_.seconds() - (times_.resizing - resizing_before);
  return outcome;
}

void PictureReader::load_or_throw(const std::filesystem::path& path, PictureSink resize) {
  try {
    file_.open(path);
    Outcome unused;
    decode_and_resize(resize, unused);
  } catch (const Error& error) {
    throw error.about(path.native());
  }
}

void PictureReader::decode_and_resize(PictureSink resize, Outcome& outcome) {
  std::unique_ptr<Decoder> decoder =
      open_image(file_, recipe_.luma, recipe_.color == Color::gray ? Wanted::gray : Wanted::color);
  ImageHeader header = decoder->header();
  check_size(header, max_pixels_);
  const auto orientation = [&] { return recipe_.apply_exif ? header.orientation : 1; };
  const auto frame_upright = [&] {
    const bool turned = orientation() >= 5;
    return frame(recipe_, turned ? header.height : header.width,
                 turned ? header.width : header.height);
  };
  const int wanted = recipe_.fast_decode ? most_reduction(frame_upright()) : 1;
  const int reduction = decoder->reduce(wanted) ? wanted : 1;
  const int width = (header.width + reduction - 1) / reduction;
  const int height = (header.height + reduction - 1) / reduction;

  const size_t copies = header.orientation == 1 ? 1 : 2;
  // The resize's strips and tables, which outweigh the pixels of a very thin image.
  const size_t resize_bytes = size_t{128} * (size_t{1} * width + height);
  const size_t fast_bytes = decoding_ == Decoding::fast ? decoder->fast_path_bytes() : 0;
  const MemoryBudget::Share share(budget_, copies * width * height * header.decoded_channels +
                                               header.working_bytes + fast_bytes + resize_bytes);
  const BufferTrimmer trimmer{decoded_, spare_, file_};

  const MutableImageView stored = decoded_.reshape(width, height, header.decoded_channels);
  const auto needed = [&] {
    return extent_ == Extent::whole
               ? NeededPixels()
               : needed_pixels(frame_upright().shape, recipe_.filter, orientation());
  };
  if (fast_bytes == 0 || !try_fast_path(*decoder, {stored, needed(), widest_isa(), spare_})) {
    decoder->decode(stored);
  }
  header = decoder->header();
  decoder.reset();
  const ImageView upright = orient(stored, orientation(), spare_);
  const Framing framing = frame_upright();
  outcome.width = framing.shape.x.source;
  outcome.height = framing.shape.y.source;
  describe(outcome, header);

  const Stopwatch watch;
  resize({upright, header.luma, after_reduction(framing, reduction, orientation())});
  times_.resizing += watch.seconds();
}

}  // namespace calotype
