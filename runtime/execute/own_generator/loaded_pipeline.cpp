#include "runtime/execute/own_generator/loaded_pipeline.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "calotype/tensor/factories.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/execute/own_generator/async_tasks.h"

namespace calotype {
namespace {

/// The process in which a pipeline first used a GPU. Its driver does not survive a fork.
std::atomic<pid_t> gpu_process = 0;

DType dtype_for(const halide_type_t& type) {
  if (type.code == halide_type_float) {
    const DType wide = type.bits == 32 ? DType::f32 : DType::f64;
    return type.bits == 16 ? DType::f16 : wide;
  }
  return type.bits == 1 ? DType::boolean
                        : detail::integer_dtype(type.bytes(), type.code == halide_type_int);
}

/// Whether the caller's size gives dimension `d` of output `k`.
bool has_side(const Dims& size, std::span<const PipelineArgument> outputs, size_t k, int d) {
  return d < size.size() && outputs[k].dimensions == outputs[0].dimensions;
}

Scalar scalar_in(const halide_scalar_value_t& value, DType dtype) {
  return detail::with_type(dtype, [&]<typename T>(T number) {
    std::memcpy(static_cast<void*>(&number), &value, sizeof number);
    return Scalar(number);
  });
}

PipelineArgument argument_from(const halide_filter_argument_t& raw) {
  PipelineArgument argument{raw.name,
                            raw.kind != halide_argument_kind_input_scalar,
                            raw.kind == halide_argument_kind_output_buffer,
                            raw.type,
                            dtype_for(raw.type),
                            raw.dimensions};
  if (const auto* usual = raw.scalar_def != nullptr ? raw.scalar_def : raw.scalar_estimate) {
    argument.usual = scalar_in(*usual, argument.dtype);
  } else if (raw.type.code == halide_type_handle) {
    argument.usual = 0;
  }
  for (int d = 0; d < raw.dimensions; ++d) {
    const int64_t* extent =
        raw.buffer_estimates == nullptr ? nullptr : raw.buffer_estimates[2 * d + 1];
    argument.estimates.push_back(extent == nullptr ? 0 : *extent);
  }
  return argument;
}

/// "pair" of "pair.1".
std::string_view tuple_of(const PipelineArgument& output) {
  return std::string_view(output.name).substr(0, output.name.find('.'));
}

/// 0 if nothing says.
int64_t guessed_extent(const PipelineArgument& output, int d, const PipelineArgument* input,
                       const Dims& like) {
  const int64_t estimate = output.estimates[d];
  // One dimension from several is a summary, such as a histogram.
  if (d >= like.size() || (output.dimensions == 1 && like.size() > 1)) {
    return estimate == 0 && d == 2 ? 3 : estimate;
  }
  // A pipeline may make three channels of four.
  const bool has_other_depth =
      d >= 2 && estimate > 0 && input->estimates[d] > 0 && input->estimates[d] != estimate;
  return has_other_depth && like[d] == input->estimates[d] ? estimate : like[d];
}

}  // namespace

LoadedPipeline::LoadedPipeline(const Json& built)
    : name_(name_from_json(built.at("name"))),
      uses_gpu_(!built.at("gpu").get<std::string>().empty()) {
  if (built.at("gpu") == "cuda") {
    // Halide looks only for libcuda.so, which many machines lack.
    dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
  }
  void* library = dlopen(name_from_json(built.at("library")).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string_view cause = dlerror();
    const bool lacks_symbol = cause.find("undefined symbol") != std::string_view::npos;
    throw Error(ErrorCode::unavailable,
                fmt::format("{} cannot be loaded: {}{}", name_, printable(cause),
                            lacks_symbol ? "; name its object file in LDFLAGS" : ""));
  }
  const auto find = [&]<typename Function>(const char* symbol, Function*& function) {
    function = reinterpret_cast<Function*>(dlsym(library, symbol));
    if (function == nullptr) {
      throw Error(ErrorCode::unavailable, fmt::format("{} has no {}", name_, symbol));
    }
  };
  const halide_filter_metadata_t* (*metadata)() = nullptr;
  decltype(&halide_set_error_handler) set_error_handler = nullptr;
  decltype(&halide_set_custom_parallel_runtime) set_parallel_runtime = nullptr;
  find("calotype_pipeline_argv", entry_);
  find("calotype_pipeline_metadata", metadata);
  find("halide_copy_to_host", copy_to_host_);
  find("halide_device_free", free_on_device_);
  find("halide_set_error_handler", set_error_handler);
  find("halide_set_custom_parallel_runtime", set_parallel_runtime);
  set_error_handler(detail::keep_first_error);
  install_parallel_runtime(set_parallel_runtime);
  // The first is the user context.
  for (const auto& raw : std::span(metadata()->arguments, metadata()->num_arguments).subspan(1)) {
    first_output_ += arguments_.emplace_back(argument_from(raw)).is_output ? 0 : 1;
  }
}

std::optional<size_t> LoadedPipeline::first_buffer_input() const {
  const size_t place =
      std::ranges::find_if(arguments_, &PipelineArgument::is_buffer) - arguments_.begin();
  return place < first_output_ ? std::optional(place) : std::nullopt;
}

BufferShape planar_shape(const Dims& extents) {
  BufferShape shape;
  int64_t stride = 1;
  for (const int64_t extent : extents) {
    // A query does not mind the strides, and allocate_buffer() is given none that are cut off.
    shape.emplace_back(0, extent, std::min<int64_t>(stride, INT32_MAX));
    stride = std::min<int64_t>(stride, INT32_MAX) * std::max<int64_t>(extent, 1);
  }
  return shape;
}

Dims extents_of(const BufferShape& shape) {
  Dims extents;
  for (const halide_dimension_t& each : shape) {
    extents.push_back(each.extent);
  }
  return extents;
}

BufferShape laid_out_like(BufferShape region, const BufferShape& answer) {
  // An answer has the strides that the pipeline fixes, and planar ones for the rest. Those may be
  // too short, as for the rows of an interleaved image.
  const BufferShape planar = planar_shape(extents_of(answer));
  const auto is_free = [&](size_t d) { return answer[d].stride == planar[d].stride; };
  std::vector<size_t> order(region.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t d) {
    return std::pair(std::max(answer[d].stride, is_free(d) ? answer[0].stride : 0), d);
  });
  int64_t needed = 1;
  for (const size_t d : order) {
    int64_t stride = answer[d].stride;
    // Any stride will do for an extent of 1.
    if (region[d].extent <= 1) {
      region[d].stride = answer[d].stride;
      continue;
    }
    if (stride < needed) {
      // A stride that must be aligned comes back rounded down.
      const int64_t unit = is_free(d) || stride % 8 != 0 ? 1 : std::gcd(stride, 128);
      stride = (needed + unit - 1) / unit * unit;
    }
    needed = stride * region[d].extent;
    if (needed > INT32_MAX) {
      throw Refusal("a Halide buffer has fewer than 2^31 elements");
    }
    region[d].stride = static_cast<int32_t>(stride);
  }
  return region;
}

Tensor allocate_buffer(const BufferShape& shape, DType dtype) {
  constexpr int64_t alignment = 128;
  TensorMemory memory{.dtype = dtype};
  int64_t count = 1;
  for (const halide_dimension_t& each : shape) {
    memory.shape.insert(0, each.extent);
    memory.strides.insert(0, each.stride);
    count += int64_t{std::max(each.extent - 1, 0)} * each.stride;
  }
  const Tensor bytes = empty({count * size_of(dtype) + alignment}, DType::u8);
  const auto address = reinterpret_cast<uintptr_t>(bytes.data_ptr());
  memory.data = bytes.data<uint8_t>() + (alignment - address % alignment) % alignment;
  memory.owner = bytes.memory().owner;
  return Tensor(memory);
}

PipelineCall::PipelineCall(const LoadedPipeline& pipeline)
    : pipeline_(pipeline), slots_(pipeline.arguments().size()) {
  pointers_.reserve(slots_.size() + 1);
  pointers_.push_back(static_cast<void*>(&user_context_));
  for (size_t k = 0; k < slots_.size(); ++k) {
    Slot& slot = slots_[k];
    slot.buffer.type = pipeline.arguments()[k].type;
    pointers_.push_back(pipeline.arguments()[k].is_buffer ? static_cast<void*>(&slot.buffer)
                                                          : &slot.scalar);
  }
}

void PipelineCall::set_scalar(size_t k, Scalar value) {
  const PipelineArgument& argument = pipeline_.arguments()[k];
  if (is_float(value.default_dtype()) && !is_float(argument.dtype)) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("{} takes {}, not a float", argument.name, long_name(argument.dtype)));
  }
  try {
    value.check_fits(argument.dtype);
  } catch (const Error& error) {
    detail::refuse(fmt::format("{}: {}", argument.name, error.what()));
  }
  detail::with_type(argument.dtype, [&]<typename T>(T /*kind*/) {
    const T number = value.to<T>();
    std::memcpy(&slots_[k].scalar, &number, sizeof number);
  });
}

void PipelineCall::check_shape(size_t k, const Dims& numbers) const {
  if (std::ranges::any_of(numbers, [](int64_t each) { return std::abs(each) > INT32_MAX; })) {
    throw Refusal(fmt::format("{} is too large: Halide's extents and strides are below 2^31",
                              pipeline_.arguments()[k].name));
  }
}

void PipelineCall::set_buffer(size_t k, const Tensor& values, const BufferShape& place) {
  // Without memory, it would be a question.
  static uint64_t nothing = 0;
  check_shape(k, values.shape());
  check_shape(k, values.strides());
  BufferShape shape;
  for (int d = 0; d < values.dim(); ++d) {
    shape.emplace_back(place.empty() ? 0 : place[d].min, values.size(-1 - d),
                       values.stride(-1 - d));
  }
  ask_about(k, std::move(shape));
  slots_[k].buffer.host = static_cast<uint8_t*>(values.numel() > 0 ? values.data_ptr() : &nothing);
}

void PipelineCall::ask_about(size_t k, BufferShape shape) {
  Slot& slot = slots_[k];
  slot.shape = std::move(shape);
  slot.buffer.host = nullptr;
  slot.buffer.dimensions = static_cast<int32_t>(slot.shape.size());
  slot.buffer.dim = slot.shape.data();
}

int PipelineCall::query() {
  context_.has_message = false;
  context_.length = 0;
  return pipeline_.entry_(pointers_.data());
}

int PipelineCall::run() {
  if (!pipeline_.uses_gpu()) {
    return query();
  }
  if (pid_t first = 0; !gpu_process.compare_exchange_strong(first, getpid()) && first != getpid()) {
    throw Error(ErrorCode::unavailable,
                "a GPU's pipeline cannot run after a fork, if the parent has run one; start the "
                "process with 'spawn'");
  }
  for (Slot& slot : slots_) {
    slot.buffer.set_host_dirty(true);
  }
  int code = query();
  for (size_t k = 0; k < slots_.size(); ++k) {
    if (halide_buffer_t* buffer = &slots_[k].buffer; buffer->device != 0) {
      if (code == 0 && k >= pipeline_.first_output()) {
        code = pipeline_.copy_to_host_(user_context_, buffer);
      }
      pipeline_.free_on_device_(user_context_, buffer);
      buffer->set_device_dirty(false);
    }
  }
  return code;
}

void PipelineCall::throw_for(int code, std::string_view advice) const {
  if (code == halide_error_code_success) {
    return;
  }
  const std::string_view words = message().substr(0, message().find_last_not_of(" \n") + 1);
  const std::string text =
      words.empty() ? fmt::format("{} returned the error {}", pipeline_.name(), code)
                    : fmt::format("{}: {}{}", pipeline_.name(), printable_lines(words), advice);
  const bool is_about_arguments = (code <= halide_error_code_explicit_bounds_too_small &&
                                   code >= halide_error_code_param_too_large) ||
                                  code == halide_error_code_requirement_failed ||
                                  code == halide_error_code_buffer_extents_negative ||
                                  code == halide_error_code_specialize_fail;
  if (is_about_arguments) {
    throw Refusal(text);
  }
  throw Error(code == halide_error_code_out_of_memory ? ErrorCode::too_large : ErrorCode::internal,
              text);
}

bool PipelineCall::answers_as_asked(std::span<const BufferShape> regions) {
  const size_t first = pipeline_.first_output();
  for (size_t k = 0; k < regions.size(); ++k) {
    ask_about(first + k, regions[k]);
  }
  bool is_same = query() == 0;
  for (size_t k = 0; k < regions.size(); ++k) {
    is_same = is_same && std::ranges::equal(shape(first + k), regions[k], [](auto a, auto b) {
                return a.min == b.min && a.extent == b.extent;
              });
  }
  return is_same;
}

std::optional<halide_dimension_t> PipelineCall::fixed_range(std::span<const BufferShape> least,
                                                            size_t output, int d) {
  const size_t first = pipeline_.first_output();
  const std::span outputs = std::span(pipeline_.arguments()).subspan(first);
  const halide_dimension_t own = least[output][d];
  // An extent may be tied to those of the other parts of its tuple, or of all the outputs.
  for (const bool moves_all : {false, true}) {
    std::vector<BufferShape> wider(least.begin(), least.end());
    for (size_t k = 0; k < wider.size(); ++k) {
      if (d < outputs[k].dimensions &&
          (moves_all || tuple_of(outputs[k]) == tuple_of(outputs[output]))) {
        wider[k][d].extent = 2 * own.extent + 64;
      }
    }
    answers_as_asked(wider);
    if (!context_.has_message && shape(first + output)[d].extent != own.extent) {
      return std::nullopt;
    }
  }
  return own;
}

std::vector<BufferShape> PipelineCall::output_regions(const Dims& like, const Dims& size) {
  const size_t first = pipeline_.first_output();
  const std::span outputs = std::span(pipeline_.arguments()).subspan(first);
  if (size.size() > outputs[0].dimensions) {
    detail::refuse(fmt::format("the size has {} sides, and {} has {} dimensions", size.size(),
                               outputs[0].name, outputs[0].dimensions));
  }
  if (std::ranges::any_of(size, [](int64_t side) { return side < 0; })) {
    detail::refuse(fmt::format("{} cannot have the size {}", outputs[0].name, to_string(size)));
  }
  const PipelineArgument* input =
      &pipeline_.arguments()[pipeline_.first_buffer_input().value_or(0)];
  std::vector<BufferShape> regions;
  bool is_whole = true;
  for (size_t k = 0; k < outputs.size(); ++k) {
    Dims extents;
    for (int d = 0; d < outputs[k].dimensions; ++d) {
      extents.push_back(has_side(size, outputs, k, d) ? size[d]
                                                      : guessed_extent(outputs[k], d, input, like));
      is_whole = is_whole && extents[d] > 0;
    }
    check_shape(first + k, extents);
    regions.push_back(planar_shape(extents));
  }
  if (!is_whole || !answers_as_asked(regions)) {
    correct_guesses(regions, like, size);
  }
  return regions;
}

/// What the pipeline only rounds up is left for it to refuse.
void PipelineCall::correct_guesses(std::vector<BufferShape>& regions, const Dims& like,
                                   const Dims& size) {
  const size_t first = pipeline_.first_output();
  const std::span outputs = std::span(pipeline_.arguments()).subspan(first);
  std::vector<BufferShape> least;
  for (const PipelineArgument& output : outputs) {
    least.emplace_back(output.dimensions, halide_dimension_t(0, 1, 1));
  }
  answers_as_asked(least);
  const bool has_least = !context_.has_message;
  for (size_t k = 0; k < least.size(); ++k) {
    least[k] = shape(first + k);
  }
  for (size_t k = 0; k < regions.size(); ++k) {
    for (int d = 0; d < outputs[k].dimensions; ++d) {
      const auto fixed = has_least ? fixed_range(least, k, d) : std::nullopt;
      const bool is_given = has_side(size, outputs, k, d);
      if (fixed && (k > 0 || !is_given)) {
        regions[k][d] = *fixed;
      } else if (regions[k][d].extent == 0 && !is_given && (d >= like.size() || like[d] > 0)) {
        throw OptionError(
            fmt::format("nothing says how large {} is; give <size>", outputs[k].name));
      }
    }
  }
}

}  // namespace calotype
