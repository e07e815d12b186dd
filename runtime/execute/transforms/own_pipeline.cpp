// A user's Halide pipeline as a transform.

#include <fmt/core.h>

#include "calotype/core/thread_pool.h"
#include "calotype/tensor/factories.h"
#include "runtime/execute/own_generator/picture_call.h"
#include "runtime/execute/transforms/family.h"

namespace calotype {
namespace {

Scalar scalar_of(const Json& number) {
  if (number.is_boolean()) {
    return number.get<bool>();
  }
  return number.is_number_float() ? Scalar(number.get<double>()) : Scalar(number.get<int64_t>());
}

/// An integer's range includes both ends.
Scalar drawn(const Json& ends, DType dtype, Draws& draws) {
  if (is_float(dtype)) {
    return draws.number({ends[0].get<double>(), ends[1].get<double>()});
  }
  const auto low = scalar_of(ends[0]).to<int64_t>();
  const auto choices = static_cast<uint64_t>(scalar_of(ends[1]).to<int64_t>()) - low + 1;
  return static_cast<int64_t>(low + draws.random.bits() % std::max<uint64_t>(choices, 1));
}

void run_on(const PicturePipeline& pipeline, std::span<const PictureArgument> given, int channels,
            Workspace& workspace) {
  // The caller has a thread, or a process, for each picture already.
  const ThreadLimit alone(1);
  const Pixels from =
      workspace.picture().dtype == DType::u8 ? workspace.picture() : workspace.dense_bytes();
  bool is_clipped = false;
  const Tensor made = picture_bytes(pipeline.run(from, given), is_clipped);
  const SampleView samples{made.data_ptr(),
                           DType::u8,
                           {from.width, made.stride(1)},
                           {channels, made.dim() == 3 ? made.stride(2) : 1},
                           {from.height, made.stride(0)}};
  pack(workspace.next(from.width, from.height, channels).samples(), samples, {},
       workspace.schedule());
}

/// "inputs" has, by name, a number, the two ends of a range, or an array's "shape" and "values".
TransformStep pipeline_step(const Members& given, Chain& /*chain*/) {
  const auto pipeline = std::make_shared<const PicturePipeline>(given["built"]);
  const LoadedPipeline& loaded = pipeline->loaded();
  const PipelineArgument& output = loaded.arguments()[loaded.first_output()];
  require_that(output.dimensions == 2 || output.dimensions == 3,
               output.name + " must have 2 or 3 dimensions, to be a picture");
  std::vector<PictureArgument> usual(loaded.first_output());
  std::vector<std::pair<size_t, Json>> ranges;
  PipelineCall check(loaded);
  for (size_t k = 0; k < usual.size(); ++k) {
    const PipelineArgument& input = loaded.arguments()[k];
    const Json value = given["inputs"].value(input.name, Json());
    if (value.is_object()) {
      const Tensor values = tensor(value.at("values").get<std::vector<double>>());
      usual[k] = pipeline->as_table(k, values.view(value.at("shape").get<std::vector<int64_t>>()));
    } else if (value.is_array()) {
      check.set_scalar(k, scalar_of(value.at(0)));
      check.set_scalar(k, scalar_of(value.at(1)));
      require_that(value.size() == 2 && value[0] <= value[1], input.name + " must be (low, high)");
      ranges.emplace_back(k, value);
    } else if (k != pipeline->input()) {
      usual[k] = scalar_of(value);
      check.set_scalar(k, scalar_of(value));
    }
  }
  return [pipeline, usual, ranges](Draws& draws) {
    std::vector<PictureArgument> arguments = usual;
    for (const auto& [k, ends] : ranges) {
      const PipelineArgument& input = pipeline->loaded().arguments()[k];
      const Scalar value = drawn(ends, input.dtype, draws);
      arguments[k] = value;
      draws.note(input.name.c_str(),
                 is_float(input.dtype) ? Json(value.to<double>()) : Json(value.to<int64_t>()));
    }
    const Dims extents =
        pipeline->output_extents({draws.plan.width(), draws.plan.height()}, arguments);
    const int64_t planes = extents.size() == 3 ? extents[2] : 1;
    if (planes == 2 || planes > 4) {
      detail::refuse(fmt::format("{} makes {} channels, and a picture has 1 or 3",
                                 pipeline->loaded().name(), planes));
    }
    if (pipeline->takes_gray()) {
      draws.plan.make_gray(1);
    }
    const int channels = planes == 1 ? 1 : 3;
    draws.plan.compute(
        [pipeline, arguments, channels](Workspace& workspace) {
          run_on(*pipeline, arguments, channels, workspace);
        },
        channels);
  };
}

constexpr auto pipeline_kinds =
    std::to_array<TransformKind>({{"Pipeline", computes_pixels, pipeline_step}});

}  // namespace

Family own_transforms() {
  return pipeline_kinds;
}

}  // namespace calotype
