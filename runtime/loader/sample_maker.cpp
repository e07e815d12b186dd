#include "runtime/loader/sample_maker.h"

#include <fmt/core.h>

#include <cerrno>
#include <utility>

#include "calotype/core/thread_pool.h"
#include "runtime/augment/colors.h"
#include "runtime/core/stopwatch.h"

namespace calotype {
namespace {

LoaderOptions checked(const LoaderOptions& options, int64_t images) {
  if (options.batch_size < 1) {
    detail::refuse(fmt::format("batch_size must be at least 1, not {}", options.batch_size));
  }
  if (options.rank < 0 || options.rank >= options.world_size) {
    detail::refuse(fmt::format("rank must be from 0 to world_size - 1, not {} of {}", options.rank,
                               options.world_size));
  }
  if (options.color == Color::bgr) {
    detail::refuse("the transforms take the color rgb or gray, not bgr");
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

}  // namespace

LoaderSetup::LoaderSetup(const Images& source, const transforms::Compose& transforms,
                         const LoaderOptions& given)
    : images(source),
      pipeline(transforms),
      options(checked(given, source.size())),
      isa(isa_for(given.schedule)),
      threads(calotype::threads()),
      is_known_whole(source.size()) {}

SampleMaker::SampleMaker(LoaderSetup& setup, MemoryBudget& budget)
    : setup_(setup),
      worker_({{.luma = Luma::pillow,
                .apply_exif = setup.options.apply_exif,
                .color = setup.options.color}},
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
    canvas_.start(crop);
    if (channels == 1) {
      perform(augment::Tint{augment::Tint::Kind::gray}, canvas_);
    }
    pipeline.run(plan, canvas_, place(pipeline.shape_of(plan)));
    times_.resizing = transforming.seconds();
  };

  const Stopwatch watch;
  const double decoded_before = worker_.reader().times().decoding;
  std::atomic<bool>& is_known_whole = setup_.is_known_whole[id.position];
  times_ = {};
  try {
    setup_.images.source().read(id.position, {worker_, choose, is_known_whole, use});
  } catch (const Error& error) {
    throw error.about(setup_.images.path(id.position).native());
  }
  is_known_whole = true;
  times_.decoding = worker_.reader().times().decoding - decoded_before;
  times_.reading = watch.seconds() - times_.decoding - times_.resizing;
}

Tensor SampleMaker::make(const SampleId& id, Json* draws) {
  Tensor image;
  make(id, [&](const Dims& shape) { return image = empty(shape, setup_.pipeline.dtype()); }, draws);
  return image;
}

bool is_fault_of_image(const Error& error) {
  const int cause = error.error_number();
  const ErrorCode code = error.code();
  return (code == ErrorCode::bad_data || code == ErrorCode::not_found || code == ErrorCode::io ||
          code == ErrorCode::too_large) &&
         cause != EMFILE && cause != ENFILE && cause != ENOMEM;
}

}  // namespace calotype
