#include "runtime/images/picture_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "calotype/core/thread_pool.h"
#include "calotype/ops/resize.h"
#include "runtime/codecs/pixel_source.h"
#include "runtime/core/option_error.h"
#include "runtime/core/stopwatch.h"
#include "runtime/dispatch/variants.h"
#include "runtime/images/needed_pixels.h"
#include "runtime/images/samples.h"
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
                fmt::format("{}x{} is over the limit of {} pixels{}", header.width, header.height,
                            max_pixels, pixel_limit_advice));
  }
  if (std::max(header.width, header.height) > max_image_side ||
      pixels > max_image_bytes / header.pixel_bytes()) {
    throw Error(ErrorCode::too_large,
                fmt::format("{}x{} is over 2 GiB when decoded, or over {} pixels a side",
                            header.width, header.height, max_image_side));
  }
}

/// The library needs less memory, so it may still succeed.
DecodePath try_fast_path(Decoder& decoder, const FastPath& fast) {
  try {
    return decoder.decode_fast(fast);
  } catch (const std::bad_alloc&) {
    fast.workspace.trim(0);
    return DecodePath::library;
  }
}

void count(DecodePath path, DecoderCounts& counts) {
  counts.library += path == DecodePath::library ? 1 : 0;
  counts.baseline_jpeg += path == DecodePath::baseline ? 1 : 0;
  counts.progressive_jpeg += path == DecodePath::progressive ? 1 : 0;
  counts.png += path == DecodePath::png ? 1 : 0;
}

/// Frees large buffers on every way out, before their share of the budget is returned.
struct BufferTrimmer {
  ImageBuffer& decoded;
  ImageBuffer& spare;
  ByteReader& reader;

  ~BufferTrimmer() {
    decoded.trim(kept_buffer_bytes());
    spare.trim(kept_buffer_bytes() / 4 * 3);
    reader.trim(kept_buffer_bytes() / 4);
  }
};

}  // namespace

void PictureReader::read(ByteSource& source, const Demand& demand,
                         FunctionRef<void(const ImageView&)> use) {
  const Stopwatch watch;
  double resizing = 0;
  const auto add_times = [&] {
    // The decoders read as they go, so decoding is whatever the other two stages leave.
    times_.reading += reader_.seconds();
    times_.resizing += resizing;
    times_.decoding += watch.seconds() - reader_.seconds() - resizing;
  };
  try {
    reader_.open(source);
    decode(open(source), demand, [&](const ImageView& pixels) {
      const Stopwatch using_pixels;
      use(pixels);
      resizing = using_pixels.seconds();
    });
  } catch (...) {
    add_times();
    throw;
  }
  add_times();
}

void PictureReader::read_whole(ByteSource& source, FunctionRef<void(const ImageView&)> use) {
  read(source, {[](Size) { return 1; }, [](Size) { return detail::SourceInUse(); }}, use);
}

void PictureReader::note(const ImageHeader& header) {
  facts_.header = header;
  facts_.orientation = settings_.recipe.apply_exif ? header.orientation : 1;
  facts_.size = facts_.orientation >= 5 ? Size{header.height, header.width}
                                        : Size{header.width, header.height};
}

std::unique_ptr<Decoder> PictureReader::open(const ByteSource& source) {
  const Recipe& recipe = settings_.recipe;
  const auto* decoded = dynamic_cast<const PixelSource*>(&source);
  const bool is_gray = recipe.color == Color::gray;
  std::unique_ptr<Decoder> decoder =
      decoded != nullptr ? decoded->decoder(recipe.luma)
                         : open_image(reader_, recipe.luma, is_gray ? Wanted::gray : Wanted::color);
  decoder->keep(extras_for(recipe));
  return decoder;
}

void PictureReader::decode(std::unique_ptr<Decoder> decoder, const Demand& demand,
                           FunctionRef<void(const ImageView&)> use) {
  note(decoder->header());
  const ImageHeader& header = facts_.header;
  check_size(header, settings_.max_pixels);
  const int wanted = demand.most_reduction(facts_.size);
  facts_.reduction = decoder->reduce(wanted) ? wanted : 1;
  const int width = (header.width + facts_.reduction - 1) / facts_.reduction;
  const int height = (header.height + facts_.reduction - 1) / facts_.reduction;

  const size_t copies = header.orientation == 1 ? 1 : 2;
  // The resize's strips and tables, which outweigh the pixels of a very thin image.
  const size_t resize_bytes = size_t{128} * (size_t{1} * width + height);
  const size_t fast_bytes = settings_.decoder == Decoding::fast ? decoder->fast_path_bytes() : 0;
  const MemoryBudget::Share share(budget_, copies * width * height * header.pixel_bytes() +
                                               header.working_bytes + fast_bytes + resize_bytes);
  const BufferTrimmer trimmer{decoded_, spare_, reader_};

  const MutableImageView stored = decoded_.reshape(width, height, header.pixel_bytes());
  DecodePath path = DecodePath::library;
  if (fast_bytes > 0) {
    // Whether colours are equal is a question about every pixel, and the demand knows no reduction.
    const bool needs_all =
        (settings_.recipe.color == Color::index && header.decoded_channels > 1) ||
        facts_.reduction > 1;
    NeededPixels needed =
        needs_all ? NeededPixels() : needed_pixels(demand.in_use(facts_.size), facts_.orientation);
    needed.may_stop_early = demand.may_stop_early && !needs_all;
    path = try_fast_path(*decoder, {stored, std::move(needed), widest_isa(), spare_});
  }
  if (path == DecodePath::library) {
    decoder->decode(stored);
  }
  count(path, decoders_);
  // A PNG may keep its orientation after the pixels.
  note(decoder->header());
  decoder.reset();
  use(orient(finish_samples(stored, settings_.recipe, facts_.header), facts_.orientation, spare_));
}

}  // namespace calotype
