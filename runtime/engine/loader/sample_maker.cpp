#include "runtime/engine/loader/sample_maker.h"

#include <fmt/core.h>

#include <utility>

#include "calotype/core/warnings.h"
#include "runtime/base/files/failures.h"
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
  MadeSample made{sample_id(options, epoch, checked_position(position, setup.images.size()))};
  MemoryBudget budget(decoding_budget);
  Json draws;
  SampleMaker(setup, budget).make(made, &draws);
  if (made.failure) {
    std::rethrow_exception(made.failure);
  }
  return {made.image, made.id.seed, dump_json(draws),
          setup.masks ? made.mask.to(DType::i64) : Tensor()};
}

SampleMaker::SampleMaker(LoaderSetup& setup, MemoryBudget& budget)
    : setup_(setup),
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
  const auto planner = [&](Size size) {
    return setup_.transforms.plan(size, setup_.options.color == Color::gray ? 1 : 3, sample.id.seed,
                                  draws);
  };
  std::optional<Plan> for_mask;
  const auto use = [&](const Plan& plan, const Pixels& pixels) {
    if (pixels.dtype != plan.format().normaliser.samples ||
        setup_.images.catalog().is_widened(position)) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("has 8-bit samples, which {} would leave nearly black",
                              option_words("depth", "16")));
    }
    execute(plan, pixels, workspace_, sample.image = place(plan.shape()));
    if (setup_.masks) {
      for_mask = plan.for_mask();
    }
  };
  const auto spent_on = [&](double StageTimes::* stage) {
    return reader_.times().*stage + mask_reader_.times().*stage;
  };
  const StageTimes before{0, spent_on(&StageTimes::decoding), spent_on(&StageTimes::resizing)};
  const Stopwatch watch;
  try {
    read(setup_.images.catalog(), position, reader_, planner, use);
    if (setup_.masks && for_mask) {
      sample.mask = make_mask(setup_.masks->catalog(), position, *for_mask);
    }
    setup_.is_known_whole[position] = true;
  } catch (...) {
    sample.failure = std::current_exception();
  }
  StageTimes& times = sample.times;
  times.decoding = spent_on(&StageTimes::decoding) - before.decoding;
  times.resizing = spent_on(&StageTimes::resizing) - before.resizing;
  times.reading = watch.seconds() - times.decoding - times.resizing;
}

void SampleMaker::make(MadeSample& sample, Json* draws) {
  make(sample, [&](const Dims& shape) { return empty(shape, setup_.transforms.dtype()); }, draws);
}

void SampleMaker::read(const Catalog& catalog, int64_t position, PictureReader& reader,
                       Planner planner, PictureUser use) {
  try {
    reader.read(*catalog.open(position), planner, use, setup_.is_known_whole[position]);
  } catch (const ArchiveError&) {
    // The path may be lost too, with a prepared array's index.
    throw;
  } catch (const Error& error) {
    rethrow_about(error, catalog.path(position).native());
  }
  const Remarks remarks = reader.remarks() & worth_a_warning;
  const Remarks fresh = remarks == 0 ? 0 : remarks & ~setup_.remarked.fetch_or(remarks);
  for (size_t k = 0; k < remark_names.size(); ++k) {
    if (const auto remark = static_cast<Remark>(k); (fresh & bit_of(remark)) != 0) {
      warn(fmt::format("{}: {}", printable(catalog.path(position).native()), explain(remark)));
    }
  }
}

Tensor SampleMaker::make_mask(const Catalog& masks, int64_t position, const Plan& plan) {
  const Size picture = reader_.facts().size;
  // An orientation after a PNG's pixels may yet swap the sides, so the check comes later.
  const auto planner = [&](Size size) { return size == picture ? plan : Plan(size, 1); };
  Tensor mask;
  read(masks, position, mask_reader_, planner, [&](const Plan& /*plan*/, const Pixels& labels) {
    check_turned_alike(masks, position);
    if (Size{labels.width, labels.height} != picture) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("the mask is {}x{}, but its upright image is {}x{}", labels.width,
                              labels.height, picture.width, picture.height));
    }
    const bool is_widened = plan.format().normaliser.samples == DType::u16;
    mask = empty({plan.height(), plan.width()}, is_widened ? DType::u16 : labels.dtype);
    execute(plan, labels, workspace_, mask);
  });
  return mask;
}

void SampleMaker::check_turned_alike(const Catalog& masks, int64_t position) const {
  const Origin mask = origin_of(masks, position, mask_reader_.facts());
  // An earlier release may have prepared it.
  if (mask.is_jpeg) {
    throw lossy_mask(Format::jpeg);
  }
  if (!are_turned_alike(origin_of(setup_.images.catalog(), position, reader_.facts()), mask)) {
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
