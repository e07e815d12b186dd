#include "runtime/loader/sample_maker.h"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "calotype/core/warnings.h"
#include "runtime/augment/colors.h"
#include "runtime/core/option_error.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/images/samples.h"
#include "runtime/images/survey.h"
#include "runtime/images/wide_rows.h"
#include "runtime/io/failures.h"

namespace calotype {
namespace {

LoaderOptions checked(const LoaderOptions& options, int64_t images) {
  check_sharing(options);
  if (options.color != Color::rgb && options.color != Color::gray) {
    detail::refuse(fmt::format("the transforms take the color rgb or gray, not {}",
                               color_names[static_cast<size_t>(options.color)]));
  }
  if (options.depth.value_or(8) != 8 && options.depth != 16) {
    detail::refuse("depth must be 8 or 16");
  }
  if (std::cmp_greater(images, UINT32_MAX)) {
    throw Error(ErrorCode::too_large, "a loader takes at most 4,294,967,295 images");
  }
  if (const std::string reason = unavailable_reason(options.device); !reason.empty()) {
    throw Error(ErrorCode::unavailable,
                fmt::format("cannot load to {}: {}", name(options.device), reason));
  }
  return options;
}

Isa isa_for(const Schedule& schedule) {
  if (schedule.kind != ScheduleKind::automatic && schedule.kind != ScheduleKind::simd) {
    detail::refuse(fmt::format("a loader's schedule is auto or simd, not {}", name(schedule)));
  }
  return choose_variant(variants_of("emit", "u8", ""), {ScheduleKind::simd, schedule.isa}).isa;
}

/// The two bytes of a sample are two channels of `crop`.
Tensor wide_samples_of(const ImageView& crop) {
  if (crop.channels % 2 != 0) {
    throw Error(ErrorCode::bad_data,
                fmt::format("has 8-bit samples, which {} would leave nearly black",
                            option_words("depth", "16")));
  }
  const Tensor samples = empty({crop.height, crop.width, crop.channels / 2}, DType::u16);
  for (int y = 0; y < crop.height; ++y) {
    std::memcpy(samples[y].data_ptr(), crop.row(y), crop.row_bytes());
  }
  return samples;
}

/// A mask without an orientation may have been drawn on the stored pixels, or on the upright
/// picture. Only sides that are swapped and unequal tell which.
bool are_turned_alike(const SampleSource::Origin& a, const SampleSource::Origin& b) {
  if (a.is_turned == b.is_turned) {
    return a.orientation == b.orientation || a.orientation == 0 || b.orientation == 0;
  }
  return (a.is_sideways || b.is_sideways) &&
         (a.size.width - a.size.height) * (b.size.width - b.size.height) > 0;
}

}  // namespace

void check_sharing(const LoaderOptions& options) {
  if (options.batch_size < 1) {
    detail::refuse(fmt::format("batch_size must be at least 1, not {}", options.batch_size));
  }
  if (options.rank < 0 || options.rank >= options.world_size) {
    detail::refuse(fmt::format("rank must be from 0 to world_size - 1, not {} of {}", options.rank,
                               options.world_size));
  }
}

void check_defaults(const Images& images, const LoaderOptions& options) {
  const SampleSource& source = images.source();
  if (options.color == Color::rgb && !options.color_is_chosen) {
    source.check_keeps_color();
  }
  survey(
      images.size(), {.depth = !options.depth, .alpha = !options.alpha},
      [&](size_t position) { return source.open(static_cast<int64_t>(position)); },
      [&](size_t position) { return source.path(static_cast<int64_t>(position)).native(); });
}

LoaderSetup::LoaderSetup(const Images& source, const transforms::Compose& transforms,
                         const LoaderOptions& given, bool gives_labels)
    : images(source),
      masks(given.masks),
      pipeline(transforms, 0, given.depth.value_or(8)),
      options(checked(given, source.size())),
      isa(isa_for(given.schedule)),
      skips(source, given),
      is_known_whole(source.size()),
      was_loaded(source.size()) {
  int64_t labelled = 0;
  for (int64_t position = 0; gives_labels && position < images.size(); ++position) {
    labelled += images.label(position) >= 0 ? 1 : 0;
  }
  needs_label = labelled > 0 && labelled < images.size();
}

std::vector<uint32_t> LoaderSetup::positions() const {
  std::vector<uint32_t> loaded;
  for (int64_t position = 0; position < images.size(); ++position) {
    if (loads(position)) {
      loaded.push_back(static_cast<uint32_t>(position));
    }
  }
  return loaded;
}

Sample make_sample(LoaderSetup& setup, const LoaderOptions& options, int64_t epoch,
                   int64_t position) {
  const SampleId id = sample_id(options, epoch, checked_position(position, setup.images.size()));
  MemoryBudget budget(decoding_budget);
  Json draws;
  SampleMaker maker(setup, budget);
  const Tensor image = maker.make(id, &draws);
  return {image, id.seed, dump_json(draws), setup.masks ? maker.mask().to(DType::i64) : Tensor()};
}

SampleMaker::SampleMaker(LoaderSetup& setup, MemoryBudget& budget)
    : setup_(setup),
      worker_({{.luma = Luma::pillow,
                .apply_exif = setup.options.apply_exif,
                .color = setup.options.color,
                .depth = setup.options.depth.value_or(8),
                .alpha = setup.options.alpha.value_or(Alpha::drop)}},
              budget),
      mask_worker_({{.apply_exif = setup.options.apply_exif, .color = Color::index, .depth = 16}},
                   budget),
      canvas_(setup.isa) {}

void SampleMaker::make(const SampleId& id, FunctionRef<Tensor(const Dims&)> place, Json* draws) {
  const augment::Pipeline& pipeline = setup_.pipeline;
  const int channels = setup_.options.color == Color::gray ? 1 : 3;
  augment::Plan plan({}, channels);
  Size planned_for;
  const auto choose = [&](Size size) {
    // A PNG's size changes if an orientation follows its pixels.
    if (std::exchange(planned_for, size) != size) {
      plan = pipeline.plan(size, channels, id.seed, draws);
    }
    return SampleTransform{plan.source()};
  };
  const auto use = [&](const ImageView& crop) {
    const Stopwatch transforming;
    if (setup_.options.depth == 16) {
      const Tensor samples = wide_samples_of(crop);
      pipeline.run_wide(plan, channels == 1 ? wide_gray_of(samples, pillow_weights) : samples,
                        canvas_.schedule(), place(pipeline.shape_of(plan)));
    } else {
      canvas_.start(crop);
      if (channels == 1) {
        perform(augment::Tint{augment::Tint::Kind::gray}, canvas_);
      }
      pipeline.run(plan, canvas_, place(pipeline.shape_of(plan)));
    }
    times_.resizing = transforming.seconds();
  };

  const Stopwatch watch;
  const auto decoding = [&] {
    return worker_.reader().times().decoding + mask_worker_.reader().times().decoding;
  };
  const double decoded_before = decoding();
  std::atomic<bool>& is_known_whole = setup_.is_known_whole[id.position];
  times_ = {};
  Remarks remarks = 0;
  SampleSource::Origin origin;
  try {
    setup_.images.source().read(id.position, {worker_, choose, is_known_whole, use, remarks,
                                              setup_.masks ? &origin : nullptr});
  } catch (const ArchiveError&) {
    // The path may be lost too, with a prepared array's index.
    throw;
  } catch (const Error& error) {
    rethrow_about(error, setup_.images.path(id.position).native());
  }
  warn_once(remarks, setup_.images, id.position);
  if (setup_.masks) {
    make_mask(*setup_.masks, id.position, plan, planned_for, origin, is_known_whole);
  }
  is_known_whole = true;
  times_.decoding = decoding() - decoded_before;
  times_.reading = watch.seconds() - times_.decoding - times_.resizing;
}

Tensor SampleMaker::make(const SampleId& id, Json* draws) {
  Tensor image;
  make(id, [&](const Dims& shape) { return image = empty(shape, setup_.pipeline.dtype()); }, draws);
  return image;
}

void SampleMaker::make_mask(const Images& masks, int64_t position, const augment::Plan& plan,
                            Size picture, const SampleSource::Origin& image, bool is_known_whole) {
  Size size;
  const auto choose = [&](Size found) {
    // An orientation after a PNG's pixels may yet swap the sides, so the check comes later.
    size = found;
    return size == picture ? SampleTransform{plan.source()} : SampleTransform();
  };
  const auto use = [&](const ImageView& crop) {
    if (size == picture) {
      mask_ = augment::Pipeline::run_on_mask(plan, crop, canvas_);
    }
  };
  Remarks remarks = 0;
  SampleSource::Origin origin;
  try {
    masks.source().read(position, {mask_worker_, choose, is_known_whole, use, remarks, &origin});
    // An earlier release may have prepared it.
    if (origin.is_jpeg) {
      throw lossy_mask(Format::jpeg);
    }
    if (!are_turned_alike(image, origin)) {
      // Skipping would lose every photo that was taken that way.
      throw Error(
          setup_.options.skips_any_number ? ErrorCode::bad_data : ErrorCode::invalid_argument,
          fmt::format(
              "its EXIF orientation is not that of {}. If the masks fit the pixels as stored, "
              "read or prepare both with no_exif=True; if not, save the images upright",
              printable(setup_.images.path(position).native())));
    }
    if (size != picture) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("the mask is {}x{}, but its upright image is {}x{}", size.width,
                              size.height, picture.width, picture.height));
    }
  } catch (const Error& error) {
    rethrow_about(error, masks.path(position).native());
  }
  warn_once(remarks, masks, position);
}

void SampleMaker::warn_once(Remarks remarks, const Images& images, int64_t position) {
  remarks &= worth_a_warning;
  const Remarks fresh = remarks == 0 ? 0 : remarks & ~setup_.remarked.fetch_or(remarks);
  for (size_t k = 0; k < remark_names.size(); ++k) {
    if (const auto remark = static_cast<Remark>(k); (fresh & bit_of(remark)) != 0) {
      warn(fmt::format("{}: {}", printable(images.path(position).native()), explain(remark)));
    }
  }
}

}  // namespace calotype
