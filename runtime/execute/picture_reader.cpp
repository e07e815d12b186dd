#include "runtime/execute/picture_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "calotype/core/thread_pool.h"
#include "calotype/ops/resize.h"
#include "runtime/base/option_error.h"
#include "runtime/base/stopwatch.h"
#include "runtime/codecs/pixel_source.h"
#include "runtime/compute/dispatch/variants.h"
#include "runtime/execute/samples.h"
#include "runtime/kernels/orient.h"
#include "runtime/kernels/resize/run.h"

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

/// Pillow's wider filters hold weights for every column and row of the source.
void check_weights_fit(const Rescale& rescale) {
  const auto& [x, y] = rescale.shape;
  const size_t bytes_each = rescale.filter == Filter::pil_lanczos ? 128 : 88;
  if (rescale.filter >= Filter::pil_bicubic &&
      bytes_each * (x.source + y.source) > decoding_budget) {
    throw Error(ErrorCode::too_large,
                fmt::format("{}x{} is too long for {}, whose weights would take over 1 GiB",
                            x.source, y.source, name(rescale.filter)));
  }
}

/// The pixels that have a say in the plan's result, in the picture as it is stored.
NeededPixels needed_by(const Plan& plan, const ImageFacts& facts) {
  const auto [left, top, width, height] = plan.source();
  std::vector<uint8_t> columns(facts.size.width);
  std::vector<uint8_t> rows(facts.size.height);
  if (const Rescale* rescale = plan.first_rescale()) {
    const detail::SourceInUse used = detail::source_in_use(detail::spec_for(
        rescale->shape, rescale->filter, plan.format().normaliser.samples, plan.source_channels()));
    std::ranges::copy(used.columns, columns.begin() + left);
    std::ranges::copy(used.rows, rows.begin() + top);
  } else {
    std::fill_n(columns.begin() + left, width, 1);
    std::fill_n(rows.begin() + top, height, 1);
  }
  if (reverses_columns(facts.orientation)) {
    std::ranges::reverse(columns);
  }
  if (reverses_rows(facts.orientation)) {
    std::ranges::reverse(rows);
  }
  if (facts.orientation >= 5) {
    columns.swap(rows);
  }
  return {
      {rows.begin(), rows.end()},
      static_cast<int>(std::ranges::find(columns, 1) - columns.begin()),
      static_cast<int>(columns.rend() - std::ranges::find(columns.rbegin(), columns.rend(), 1))};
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
  counts.baseline_jpeg +=
      path == DecodePath::baseline || path == DecodePath::baseline_lanes ? 1 : 0;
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

void PictureReader::read(ByteSource& source, Planner planner, PictureUser use,
                         bool is_known_whole) {
  const Recipe& recipe = settings_.recipe;
  const auto* decoded = dynamic_cast<const PixelSource*>(&source);
  const Stopwatch watch;
  double resizing = 0;
  const auto timed_use = [&](const Plan& plan, const Pixels& pixels) {
    const Stopwatch using_pixels;
    use(plan, pixels);
    resizing = using_pixels.seconds();
  };
  const auto add_times = [&] {
    // The decoders read as they go, so decoding is whatever the other two stages leave.
    const double rest = watch.seconds() - resizing;
    const double reading = decoded != nullptr ? rest : reader_.seconds();
    times_.reading += reading;
    times_.resizing += resizing;
    times_.decoding += rest - reading;
  };
  try {
    if (decoded != nullptr) {
      decoded->guard([&] { decode(decoded->decoder(recipe.luma), planner, timed_use, false); });
    } else {
      reader_.open(source);
      const Wanted wanted = recipe.color == Color::gray ? Wanted::gray : Wanted::color;
      decode(open_image(reader_, recipe.luma, wanted), planner, timed_use, is_known_whole);
    }
  } catch (...) {
    add_times();
    throw;
  }
  add_times();
}

void PictureReader::read_whole(ByteSource& source, FunctionRef<void(const Pixels&)> use) {
  read(
      source, [](Size size) { return Plan(size, 3); },
      [&](const Plan& /*plan*/, const Pixels& pixels) { use(pixels); });
}

void PictureReader::note(const ImageHeader& header) {
  facts_.header = header;
  facts_.orientation = settings_.recipe.apply_exif ? header.orientation : 1;
  facts_.size = facts_.orientation >= 5 ? Size{header.height, header.width}
                                        : Size{header.width, header.height};
}

Pixels PictureReader::typed(const ImageView& bytes) const {
  Pixels pixels = Pixels::of(bytes, facts_.header.sample_bytes == 2 ? DType::u16 : DType::u8);
  pixels.luma = facts_.header.luma;
  return pixels;
}

void PictureReader::decode(std::unique_ptr<Decoder> decoder, Planner planner, PictureUser use,
                           bool is_known_whole) {
  const Recipe& recipe = settings_.recipe;
  decoder->keep(extras_for(recipe));
  note(decoder->header());
  const ImageHeader& header = facts_.header;
  check_size(header, settings_.max_pixels);
  const Size planned_for = facts_.size;
  Plan plan = planner(planned_for);
  if (const std::optional<ImageView> lent = decoder->in_place()) {
    use(plan, typed(*lent));
    return;
  }
  int reduction = 1;
  if (const Rescale* rescale = plan.first_rescale()) {
    check_weights_fit(*rescale);
    reduction = recipe.fast_decode ? plan.most_reduction() : 1;
    reduction = decoder->reduce(reduction) ? reduction : 1;
  }
  const int width = (header.width + reduction - 1) / reduction;
  const int height = (header.height + reduction - 1) / reduction;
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
    // Whether colours are equal is a question about every pixel.
    const bool needs_all =
        (recipe.color == Color::index && header.decoded_channels > 1) || reduction > 1;
    NeededPixels needed = needs_all ? NeededPixels() : needed_by(plan, facts_);
    needed.may_stop_early = is_known_whole && !needs_all;
    path = try_fast_path(*decoder, {stored, std::move(needed), widest_isa(), spare_});
  }
  if (path == DecodePath::library) {
    decoder->decode(stored);
  }
  count(path, decoders_);
  // A PNG may keep its orientation after the pixels.
  note(decoder->header());
  decoder.reset();
  if (facts_.size != planned_for) {
    plan = planner(facts_.size);
  }
  if (reduction > 1) {
    plan.reduce_source(reduction, facts_.orientation);
  }
  use(plan,
      typed(orient(finish_samples(stored, recipe, facts_.header), facts_.orientation, spare_)));
}

}  // namespace calotype
