#include "runtime/engine/loader/sample_maker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "calotype/core/warnings.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/machine.h"
#include "runtime/base/option_error.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/engine/survey.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/samples.h"

namespace calotype {
namespace {

LoaderOptions checked(LoaderOptions options, const Images& images) {
  check_sharing(options);
  if (options.color != Color::rgb && options.color != Color::gray) {
    detail::refuse(fmt::format("the transforms take the color rgb or gray, not {}",
                               color_names[static_cast<size_t>(options.color)]));
  }
  options.depth = options.depth.value_or(images.catalog().depth());
  if (options.depth != 8 && options.depth != 16) {
    detail::refuse("depth must be 8 or 16");
  }
  if (options.depth > images.catalog().depth() && images.size() > 0 && images.catalog().origin(0)) {
    throw OptionError("the dataset has 8-bit samples; prepare it with <depth> 16");
  }
  if (options.cache_bytes.value_or(0) < 0) {
    detail::refuse("the cache's size must be 0 or more bytes");
  }
  if (std::cmp_greater(images.size(), UINT32_MAX)) {
    throw Error(ErrorCode::too_large, "a loader takes at most 4,294,967,295 images");
  }
  if (const std::string reason = unavailable_reason(options.device); !reason.empty()) {
    throw Error(ErrorCode::unavailable,
                fmt::format("cannot load to {}: {}", name(options.device), reason));
  }
  return options;
}

Schedule schedule_of_loader(const Schedule& schedule) {
  if (schedule.kind != ScheduleKind::automatic && schedule.kind != ScheduleKind::simd) {
    detail::refuse(fmt::format("a loader's schedule is auto or simd, not {}", name(schedule)));
  }
  return schedule_of(
      choose_variant(variants_of("pack", "u8", ""), {ScheduleKind::simd, schedule.isa}));
}

int64_t cache_budget(const std::optional<int64_t>& wanted) {
  if (wanted == 0) {
    return 0;
  }
  return wanted ? std::min(*wanted, usable_memory()) : usable_memory() / 4;
}

bool keeps_gray(const Operation& operation) {
  const auto* crop = std::get_if<Crop>(&operation);
  return crop == nullptr || crop->background.is_gray();
}

Origin origin_of(const Catalog& catalog, int64_t position, const ImageFacts& facts) {
  return catalog.origin(position).value_or(Origin{facts.size, facts.orientation != 1,
                                                  facts.orientation >= 5, facts.orientation,
                                                  facts.header.format == Format::jpeg});
}

/// A mask without an orientation may have been drawn on the stored pixels, or on the upright
/// picture. Only sides that are swapped and unequal tell which.
bool are_turned_alike(const Origin& a, const Origin& b) {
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
  if (options.color == Color::rgb && !options.color_is_chosen) {
    images.catalog().check_keeps_color();
  }
  survey(images.catalog(), {.depth = !options.depth, .alpha = !options.alpha});
}

LoaderSetup::LoaderSetup(const Images& source, const Json& descriptions, const LoaderOptions& given,
                         bool gives_labels)
    : images(source),
      masks(given.masks),
      options(checked(given, source)),
      transforms(descriptions, 0, options.depth == 16 ? DType::u16 : DType::u8),
      schedule(schedule_of_loader(given.schedule)),
      skips(source, given),
      cache(source.size() * (masks ? 2 : 1), cache_budget(given.cache_bytes)),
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

LoaderStats LoaderSetup::stats_now() const {
  LoaderStats now = stats;
  now.cached = cache.count(images.size());
  now.cache_bytes = cache.bytes();
  return now;
}

std::pair<const Catalog&, int64_t> LoaderSetup::file(int64_t number) const {
  if (masks && number >= images.size()) {
    return {masks->catalog(), number - images.size()};
  }
  return {images.catalog(), number};
}

std::unique_ptr<ByteSource> LoaderSetup::open_unless_cached(int64_t number) {
  const auto [catalog, position] = file(number);
  if (const KeptPicture* kept = cache.find(number)) {
    if (catalog.is_unchanged(position, kept->stamp)) {
      return nullptr;
    }
    cache.put(number, nullptr);
  }
  return catalog.open(position);
}

void foresee_sample(const std::shared_ptr<LoaderSetup>& setup, int64_t position, ReadAhead& ahead) {
  const int files = setup->masks ? 2 : 1;
  for (int k = 0; k < files && setup->loads(position); ++k) {
    const int64_t number = position + k * setup->images.size();
    ahead.foresee(number, [setup, number] { return setup->open_unless_cached(number); });
  }
}

Sample make_sample(LoaderSetup& setup, const LoaderOptions& options, int64_t epoch,
                   int64_t position) {
  MadeSample made{sample_id(options, epoch, checked_position(position, setup.images.size()))};
  MemoryBudget budget(decoding_budget);
  Json draws;
  ReadAhead ahead;
  SampleMaker(setup, budget, ahead).make(made, &draws);
  if (made.failure) {
    std::rethrow_exception(made.failure);
  }
  return {made.image, made.id.seed, dump_json(draws),
          setup.masks ? made.mask.to(DType::i64) : Tensor()};
}

SampleMaker::SampleMaker(LoaderSetup& setup, MemoryBudget& budget, ReadAhead& ahead)
    : setup_(setup),
      ahead_(ahead),
      reader_({{.luma = Luma::pillow,
                .apply_exif = setup.options.apply_exif,
                .color = setup.options.color,
                .depth = setup.options.depth.value_or(8),
                .alpha = setup.options.alpha.value_or(Alpha::drop)}},
              budget),
      mask_reader_({{.apply_exif = setup.options.apply_exif, .color = Color::index, .depth = 16}},
                   budget),
      workspace_(setup.schedule) {}

void SampleMaker::make(MadeSample& sample, FunctionRef<Tensor(const Dims&)> place, Json* draws) {
  const int64_t position = sample.id.position;
  const TransformList& transforms = setup_.transforms;
  const int channels = setup_.options.color == Color::gray ? 1 : 3;
  const auto planner = [&](Size size) {
    return transforms.plan(size, channels, sample.id.seed, draws);
  };
  const auto fixed_planner = [&](Size size) { return transforms.fixed_plan(size, channels); };
  const auto write = [&](const Plan& plan, const Pixels& pixels) {
    execute(plan, pixels, workspace_, sample.image = place(plan.shape()));
  };
  KeptPicture image;
  const auto use = [&](const Plan& plan, const Pixels& pixels) {
    image.size = reader_.facts().size;
    image.origin = origin_of(setup_.images.catalog(), position, reader_.facts());
    write(plan, pixels);
  };
  const auto use_kept = [&](const KeptPicture& kept) {
    image = kept;
    const Size size{kept.pixels.width, kept.pixels.height};
    write(transforms.plan_after_fixed(size, kept.channels, sample.id.seed, draws), kept.pixels);
  };
  const auto spent_on = [&](double StageTimes::* stage) {
    return reader_.times().*stage + mask_reader_.times().*stage;
  };
  const StageTimes before{0, spent_on(&StageTimes::decoding), spent_on(&StageTimes::resizing)};
  const Stopwatch watch;
  try {
    read({position, reader_, planner, use, fixed_planner, use_kept});
    if (setup_.masks) {
      sample.mask = make_mask(position, planner(image.size).for_mask(), image);
    }
    setup_.is_known_whole[position] = true;
  } catch (...) {
    sample.failure = std::current_exception();
    ahead_.forget(setup_.images.size() + position);
  }
  StageTimes& times = sample.times;
  times.decoding = spent_on(&StageTimes::decoding) - before.decoding;
  times.resizing =
      spent_on(&StageTimes::resizing) - before.resizing + std::exchange(seconds_on_kept_, 0);
  times.reading = watch.seconds() - times.decoding - times.resizing;
}

void SampleMaker::make(MadeSample& sample, Json* draws) {
  make(sample, [&](const Dims& shape) { return empty(shape, setup_.transforms.dtype()); }, draws);
}

void SampleMaker::read(const Reading& reading) {
  const auto [catalog, position] = setup_.file(reading.number);
  Remarks remarks = 0;
  try {
    const std::unique_ptr<ByteSource> source =
        ahead_.take(reading.number, [&] { return setup_.open_unless_cached(reading.number); });
    // Another thread may have found meanwhile that the file has changed.
    if (const KeptPicture* kept = source ? nullptr : setup_.cache.find(reading.number)) {
      use_kept(*kept, reading);
      remarks = kept->remarks;
    } else {
      remarks = source ? decode(*source, reading) : decode(*catalog.open(position), reading);
    }
  } catch (const ArchiveError&) {
    // The path may be lost too, with a prepared array's index.
    throw;
  } catch (const Error& error) {
    rethrow_about(error, catalog.path(position).native());
  }
  remarks &= worth_a_warning;
  const Remarks fresh = remarks == 0 ? 0 : remarks & ~setup_.remarked.fetch_or(remarks);
  for (size_t k = 0; k < remark_names.size(); ++k) {
    if (const auto remark = static_cast<Remark>(k); (fresh & bit_of(remark)) != 0) {
      warn(fmt::format("{}: {}", printable(catalog.path(position).native()), explain(remark)));
    }
  }
}

Remarks SampleMaker::decode(ByteSource& source, const Reading& reading) {
  const auto [catalog, position] = setup_.file(reading.number);
  const bool is_image = reading.number == position;
  const DType samples = setup_.options.depth == 16 ? DType::u16 : DType::u8;
  // A prepared dataset is its own cache.
  const bool may_keep = setup_.cache.is_on() && (!catalog.origin(position) ||
                                                 (is_image && setup_.transforms.has_fixed_steps()));
  bool keeps = false;
  const auto planner = [&](Size size) {
    if (may_keep) {
      Plan fixed = reading.fixed_planner(size);
      keeps = setup_.cache.has_room_for(int64_t{fixed.width()} * fixed.height() * fixed.channels() *
                                        size_of(samples));
      if (keeps) {
        return fixed;
      }
    }
    return reading.planner(size);
  };
  KeptPicture* kept = nullptr;
  const auto use = [&](const Plan& plan, const Pixels& pixels) {
    if (is_image && (pixels.dtype != samples || catalog.is_widened(position))) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("has 8-bit samples, which {} would leave nearly black",
                              option_words("depth", "16")));
    }
    if (!keeps) {
      reading.use(plan, pixels);
      return;
    }
    const ImageFacts& facts = reading.reader.facts();
    kept = keep(plan, pixels,
                {.pixels = pixels,
                 .channels = plan.channels(),
                 .size = facts.size,
                 .origin = origin_of(catalog, position, facts),
                 .remarks = reading.reader.remarks()});
  };
  reading.reader.read(source, planner, use, setup_.is_known_whole[position]);
  if (kept != nullptr) {
    // A file that has changed while it was read serves this sample, as without a cache.
    if (kept != &spare_ && !fault_in_image([&] { kept->stamp = source.version().stamp; },
                                           [&] { return catalog.path(position).native(); })) {
      setup_.cache.put(reading.number, kept);
    }
    use_kept(*kept, reading);
    spare_pixels_ = {};
  }
  return reading.reader.remarks();
}

void SampleMaker::use_kept(const KeptPicture& picture, const Reading& reading) {
  const Stopwatch watch;
  reading.use_kept(picture);
  seconds_on_kept_ += watch.seconds();
}

KeptPicture* SampleMaker::keep(Plan plan, const Pixels& pixels, const KeptPicture& about) {
  if (pixels.channels == 1 && std::ranges::all_of(plan.operations(), keeps_gray)) {
    plan.make_gray(1);
  }
  spare_ = about;
  spare_.pixels = {nullptr, plan.width(), plan.height(), plan.channels(), pixels.dtype};
  KeptPicture* kept = setup_.cache.reserve(spare_);
  if (kept == nullptr) {
    spare_.pixels = Pixels::of(spare_pixels_ = empty(plan.shape(), pixels.dtype));
    kept = &spare_;
  }
  execute(plan, pixels, workspace_, kept->pixels.tensor());
  return kept;
}

Tensor SampleMaker::make_mask(int64_t position, const Plan& plan, const KeptPicture& image) {
  const int64_t number = setup_.images.size() + position;
  const auto whole = [](Size size) { return Plan(size, 1); };
  // An orientation after a PNG's pixels may yet swap the sides, so the check comes later.
  const auto planner = [&](Size size) { return size == image.size ? plan : whole(size); };
  Tensor mask;
  const auto write = [&](const Pixels& labels, const Origin& origin) {
    check_turned_alike(position, image.origin, origin);
    if (Size{labels.width, labels.height} != image.size) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("the mask is {}x{}, but its upright image is {}x{}", labels.width,
                              labels.height, image.size.width, image.size.height));
    }
    const bool is_widened = plan.format().normaliser.samples == DType::u16;
    mask = empty({plan.height(), plan.width()}, is_widened ? DType::u16 : labels.dtype);
    execute(plan, labels, workspace_, mask);
  };
  const auto use = [&](const Plan& /*plan*/, const Pixels& labels) {
    write(labels, origin_of(setup_.file(number).first, position, mask_reader_.facts()));
  };
  read({number, mask_reader_, planner, use, whole,
        [&](const KeptPicture& kept) { write(kept.pixels, kept.origin); }});
  return mask;
}

void SampleMaker::check_turned_alike(int64_t position, const Origin& image,
                                     const Origin& mask) const {
  // An earlier release may have prepared it.
  if (mask.is_jpeg) {
    throw lossy_mask(Format::jpeg);
  }
  if (!are_turned_alike(image, mask)) {
    // Skipping would lose every photo that was taken that way.
    throw Error(
        setup_.options.skips_any_number ? ErrorCode::bad_data : ErrorCode::invalid_argument,
        fmt::format(
            "its EXIF orientation is not that of {}. If the masks fit the pixels as stored, "
            "read or prepare both with no_exif=True; if not, save the images upright",
            printable(setup_.images.path(position).native())));
  }
}

}  // namespace calotype
