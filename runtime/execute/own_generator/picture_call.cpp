#include "runtime/execute/own_generator/picture_call.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "calotype/tensor/factories.h"
#include "runtime/base/option_error.h"
#include "runtime/execute/operations.h"

namespace calotype {
namespace {

constexpr int rgb_planes = 3;

/// The bits that each of a picture's levels becomes, for each colour. Bytes need no table.
Tensor make_levels(const halide_type_t& type, DType dtype) {
  const Tensor levels = arange(256, DType::i64);
  Tensor values = levels.to(dtype);
  if (type.code == halide_type_float || type.code == halide_type_bfloat) {
    std::vector<double> shares = levels.to_vector<double>();
    for (double& share : shares) {
      share /= 255;
      if (type.code == halide_type_bfloat) {
        share = std::bit_cast<uint32_t>(static_cast<float>(share)) >> 16;
      }
    }
    values = tensor(shares, dtype);
  } else if (dtype == DType::i8) {
    values = arange(-128, 128, dtype);
  }
  TensorMemory bits = values.unsqueeze(0).expand({rgb_planes, 256}).contiguous().memory();
  bits.dtype = detail::integer_dtype(size_of(dtype), false);
  return Tensor(bits);
}

const Tensor& levels_for(const PipelineArgument& input) {
  static const Tensor none;
  thread_local std::array<std::optional<Tensor>, dtype_count + 1> known;
  const bool is_bfloat = input.type.code == halide_type_bfloat;
  std::optional<Tensor>& levels =
      known.at(is_bfloat ? dtype_count : static_cast<size_t>(input.dtype));
  if (input.dtype == DType::u8) {
    return none;
  }
  return levels ? *levels : levels.emplace(make_levels(input.type, input.dtype));
}

void join(BufferShape& region, const BufferShape& other) {
  for (size_t d = 0; d < region.size(); ++d) {
    const int32_t end = std::max(region[d].min + region[d].extent, other[d].min + other[d].extent);
    region[d].min = std::min(region[d].min, other[d].min);
    region[d].extent = end - region[d].min;
  }
}

BufferShape shape_of(Size picture, const PipelineArgument& input) {
  return planar_shape(input.dimensions == 2 ? Dims{picture.width, picture.height}
                                            : Dims{picture.width, picture.height, rgb_planes});
}

/// A gray picture goes to each colour, and a fourth plane is opaque.
Tensor fed(const Pixels& picture, const BufferShape& shape, const PipelineArgument& input) {
  thread_local Workspace edges{{ScheduleKind::simd}};
  const Tensor buffer = allocate_buffer(shape, input.dtype);
  const halide_dimension_t x = shape[0];
  const halide_dimension_t y = shape[1];
  const halide_dimension_t c = shape.size() > 2 ? shape[2] : halide_dimension_t(0, 1, 0);
  edges.start(picture);
  perform(Crop{{x.min, y.min, x.extent, y.extent}, {}, PaddingMode::edge}, edges);
  const SampleView out{buffer.data_ptr(),
                       detail::integer_dtype(size_of(input.dtype), false),
                       {x.extent, x.stride},
                       {c.extent, c.stride},
                       {y.extent, y.stride}};
  constexpr auto channel = &SampleView::channel;
  const SampleView from = edges.picture().samples();
  uint8_t opaque = 255;
  const SampleView alpha{&opaque, DType::u8, {x.extent, 0}, {1, 0}, {y.extent, 0}};
  for (int plane = 0, count = 1; plane < c.extent; plane += count) {
    const int color = c.min + plane;
    count = color == 0 ? std::min(rgb_planes, c.extent - plane) : 1;
    const SampleView own = from.part(channel, 0, std::min(count, picture.channels));
    pack(out.part(channel, plane, count), color < rgb_planes ? own : alpha, levels_for(input),
         {ScheduleKind::simd});
  }
  edges.trim(size_t{4} << 20);
  return buffer;
}

/// The wanted part of a buffer, with its channels last.
Tensor picture_in(Tensor buffer, const BufferShape& whole, const BufferShape& wanted) {
  for (int d = 0; d < buffer.dim(); ++d) {
    const int64_t start = wanted[d].min - whole[d].min;
    buffer = buffer.slice(-1 - d, start, start + wanted[d].extent);
  }
  return buffer.dim() == 3 ? buffer.permute({1, 2, 0}) : buffer;
}

}  // namespace

PicturePipeline::PicturePipeline(const Json& built)
    : loaded_(built),
      input_(loaded_.first_buffer_input().value_or(0)),
      measures_(built.at("measures").get<std::vector<std::string>>()) {
  const PipelineArgument& input = loaded_.arguments()[input_];
  const PipelineArgument& output = loaded_.arguments()[loaded_.first_output()];
  if (!loaded_.first_buffer_input() || input.dimensions < 2 || input.dimensions > 3) {
    detail::refuse(loaded_.name() + " needs a first buffer input of 2 or 3 dimensions");
  }
  if (output.type.code == halide_type_bfloat) {
    detail::refuse(output.name + " is bfloat16, which no picture or file here can hold");
  }
}

Tensor PicturePipeline::as_table(size_t k, const Tensor& array) const {
  const PipelineArgument& input = loaded_.arguments()[k];
  if (array.dim() != input.dimensions || array.numel() == 0) {
    detail::refuse(fmt::format("{} must have {} dimensions, not the shape {}", input.name,
                               input.dimensions, to_string(array.shape())));
  }
  const Tensor table = array.to(input.dtype);
  if (input.type.code == halide_type_bfloat ||
      (!is_float(input.dtype) && table.to_vector<double>() != array.to_vector<double>())) {
    throw Error(ErrorCode::wrong_type, fmt::format("{} takes {}, which its values do not fit",
                                                   input.name, long_name(input.dtype)));
  }
  Dims extents = array.shape();
  std::ranges::reverse(extents);
  return allocate_buffer(planar_shape(extents), input.dtype).copy_(table);
}

/// Returns the outputs' regions, with the pictures as questions.
std::vector<BufferShape> PicturePipeline::ask(PipelineCall& call, Size picture,
                                              std::span<const PictureArgument> given,
                                              const Dims& size) const {
  // An output's extents may depend on a picture's, which a query would change unless it has memory.
  static uint8_t unread = 0;
  for (size_t k = 0; k < given.size(); ++k) {
    const auto* other = std::get_if<OtherPicture>(&given[k]);
    if (const auto* scalar = std::get_if<Scalar>(&given[k])) {
      call.set_scalar(k, *scalar);
    } else if (const auto* table = std::get_if<Tensor>(&given[k])) {
      call.set_buffer(k, *table);
    } else {
      const Size own =
          other == nullptr ? picture : Size{other->pixels.size(1), other->pixels.size(0)};
      Dims shape = extents_of(shape_of(own, loaded_.arguments()[k]));
      std::ranges::reverse(shape);
      call.set_buffer(k, wrap(&unread, shape));
    }
  }
  const bool is_picture = loaded_.arguments()[loaded_.first_output()].dimensions > 1;
  return call.output_regions(
      extents_of(call.shape(input_)),
      size.empty() && is_picture ? Dims{picture.width, picture.height} : size);
}

Dims PicturePipeline::output_extents(Size picture, std::span<const PictureArgument> given,
                                     const Dims& size) const {
  PipelineCall call(loaded_);
  return extents_of(ask(call, picture, given, size)[0]);
}

bool PicturePipeline::reads_beyond(size_t k, const BufferShape& own,
                                   const BufferShape& read) const {
  const std::string& name = loaded_.arguments()[k].name;
  bool is_beyond = false;
  for (size_t d = 0; d < 2; ++d) {
    if (read[d].min >= 0 && read[d].min + read[d].extent <= own[d].extent) {
      continue;
    }
    is_beyond = true;
    const auto is_of_this_side = [&](const std::string& each) {
      return each == fmt::format("{}.min.{}", name, d) ||
             each == fmt::format("{}.extent.{}", name, d);
    };
    if (std::ranges::any_of(measures_, is_of_this_side)) {
      throw Refusal(fmt::format(
          "{} reads beyond this {}x{} picture, and computes with the {} of {}, which padding "
          "would change; give it a boundary condition, or guard its tails",
          loaded_.name(), own[0].extent, own[1].extent, d == 0 ? "width" : "height", name));
    }
  }
  return is_beyond;
}

/// At the picture's own size, most of its output would be the repeated edge.
void PicturePipeline::check_does_not_shrink(PipelineCall& call,
                                            std::vector<BufferShape> regions) const {
  constexpr int more = 4096;
  const BufferShape before = call.shape(input_);
  for (size_t k = 0; k < regions.size(); ++k) {
    for (size_t d = 0; k >= loaded_.first_output() && d < std::min<size_t>(regions[k].size(), 2);
         ++d) {
      regions[k][d].extent += more;
    }
    if (loaded_.arguments()[k].is_buffer) {
      call.ask_about(k, planar_shape(extents_of(regions[k])));
    }
  }
  const auto grows_faster = [&](int d) {
    return call.shape(input_)[d].extent - before[d].extent > more + more / 8;
  };
  if (call.query() == 0 && (grows_faster(0) || grows_faster(1))) {
    throw OptionError(fmt::format(
        "{} shrinks a picture, so it needs a <size>, and cannot be a step", loaded_.name()));
  }
}

/// Returns what each buffer must hold at least, and leaves the pipeline's answers in `call`.
std::vector<BufferShape> PicturePipeline::regions_for(PipelineCall& call,
                                                      std::span<const PictureArgument> given,
                                                      const std::vector<BufferShape>& outputs,
                                                      bool has_size) const {
  const size_t first = loaded_.first_output();
  std::vector<BufferShape> regions(first);
  for (size_t k = 0; k < first; ++k) {
    regions[k] = call.shape(k);
  }
  regions.insert(regions.end(), outputs.begin(), outputs.end());
  const auto is_made_here = [&](size_t k) { return loaded_.arguments()[k].is_buffer; };
  const auto query = [&] {
    for (size_t k = 0; k < regions.size(); ++k) {
      if (is_made_here(k)) {
        call.ask_about(k, regions[k]);
      }
    }
    call.throw_for(call.query());
  };
  // A schedule may need room beyond the output, and then reads further.
  query();
  for (size_t k = first; k < regions.size(); ++k) {
    join(regions[k], call.shape(k));
  }
  query();
  for (size_t k = 0; k < first; ++k) {
    const bool is_picture = k == input_ || std::holds_alternative<OtherPicture>(given[k]);
    if (is_picture && reads_beyond(k, regions[k], call.shape(k)) && k == input_ && !has_size) {
      check_does_not_shrink(call, regions);
      query();
    }
  }
  return regions;
}

Tensor PicturePipeline::run(const Pixels& picture, std::span<const PictureArgument> given,
                            const Dims& size) const {
  PipelineCall call(loaded_);
  const size_t first = loaded_.first_output();
  const std::vector<BufferShape> outputs = ask(call, {picture.width, picture.height}, given, size);
  std::vector<BufferShape> regions = regions_for(call, given, outputs, !size.empty());
  std::vector<Tensor> buffers(regions.size());
  for (size_t k = 0; k < regions.size(); ++k) {
    const PipelineArgument& argument = loaded_.arguments()[k];
    const Tensor* table = k < first ? std::get_if<Tensor>(&given[k]) : nullptr;
    if (!argument.is_buffer) {
      continue;
    }
    if (table == nullptr) {
      join(regions[k], call.shape(k));
    }
    const BufferShape shape = laid_out_like(regions[k], call.shape(k));
    if (k >= first) {
      buffers[k] = allocate_buffer(shape, argument.dtype);
    } else if (table != nullptr) {
      const bool fits = shape == planar_shape(extents_of(shape));
      buffers[k] = fits ? *table : allocate_buffer(shape, argument.dtype).copy_(*table);
    } else {
      const auto* other = std::get_if<OtherPicture>(&given[k]);
      buffers[k] = fed(other == nullptr ? picture : Pixels::of(other->pixels), shape, argument);
    }
    call.set_buffer(k, buffers[k], shape);
  }
  call.throw_for(call.run());
  return picture_in(buffers[first], regions[first], outputs[0]);
}

Tensor picture_bytes(const Tensor& output, bool& is_clipped) {
  if (output.dtype() == DType::u8) {
    return output;
  }
  const float scale = is_float(output.dtype()) || output.dtype() == DType::boolean ? 255 : 1;
  const float offset = output.dtype() == DType::i8 ? 128.5F : 0.5F;
  // Planes stay planes, so that both passes run on whole vectors.
  const bool has_planes = output.dim() == 3 && output.stride(2) > output.stride(1);
  const Tensor floats =
      (has_planes ? output.permute({2, 0, 1}) : output).to(DType::f32).contiguous();
  const Tensor bytes = empty(floats.shape(), DType::u8);
  const std::span values(floats.data<const float>(), floats.numel());
  int clips = 0;
  std::ranges::transform(values, bytes.data<uint8_t>(), [&](float value) {
    const float level = value * scale + offset;
    // A NaN is black.
    const float kept = level > 0 ? std::min(level, 255.999F) : 0;
    clips |= kept != level ? 1 : 0;
    return static_cast<uint8_t>(kept);
  });
  is_clipped |= clips != 0;
  return has_planes ? bytes.permute({1, 2, 0}) : bytes;
}

}  // namespace calotype
