#include "runtime/execute/own_generator/isolated_pipeline.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "calotype/core/thread_pool.h"
#include "calotype/files/arrays.h"
#include "runtime/execute/own_generator/picture_call.h"

namespace calotype {
namespace {

constexpr double usual_timeout = 120;

Error cannot_share(int error_number) {
  return system_failure("cannot share memory with the pipeline", error_number);
}

std::vector<PictureArgument> arguments_in(const Json& inputs, const PicturePipeline& pipeline) {
  std::vector<PictureArgument> arguments(pipeline.loaded().first_output());
  for (size_t k = 0; k < arguments.size(); ++k) {
    const PipelineArgument& input = pipeline.loaded().arguments()[k];
    const Json value = inputs.value(input.name, Json());
    if (value.is_number_float()) {
      arguments[k] = Scalar(value.get<double>());
    } else if (value.is_number()) {
      arguments[k] =
          value.is_number_unsigned() ? Scalar(value.get<uint64_t>()) : Scalar(value.get<int64_t>());
    } else if (value.contains("rgb")) {
      const Json& form = value.at(input.dimensions == 2 ? "gray" : "rgb");
      arguments[k] = OtherPicture{load_npy(name_from_json(form)).contiguous()};
    } else if (value.contains("text")) {
      arguments[k] = pipeline.as_table(k, load_npy(name_from_json(value.at("text"))));
    }
  }
  return arguments;
}

}  // namespace

IsolatedPipeline::SharedMemory::SharedMemory() : file_(memfd_create("calotype", MFD_CLOEXEC)) {
  if (!file_) {
    throw cannot_share(errno);
  }
}

IsolatedPipeline::SharedMemory::~SharedMemory() {
  munmap(mapped_.data(), mapped_.size());
}

uint8_t* IsolatedPipeline::SharedMemory::reserve(size_t bytes) {
  if (bytes > mapped_.size()) {
    if (const int failure = posix_fallocate(file_.get(), 0, static_cast<off_t>(bytes))) {
      throw cannot_share(failure);
    }
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (start == MAP_FAILED) {
      throw cannot_share(errno);
    }
    munmap(mapped_.data(), mapped_.size());
    mapped_ = {static_cast<uint8_t*>(start), bytes};
  }
  return mapped_.data();
}

IsolatedPipeline::IsolatedPipeline(const Json& job, double timeout)
    : timeout_(timeout > 0 ? timeout : usual_timeout),
      service_([&] { return answerer_for(job); }),
      takes_gray_(service_.ask({}, timeout_).get<bool>()) {}

Service::Answerer IsolatedPipeline::answerer_for(const Json& job) {
  set_threads(job.at("threads").get<int>());
  const auto pipeline = std::make_shared<const PicturePipeline>(job);
  return [this, pipeline, arguments = arguments_in(job.at("inputs"), *pipeline),
          size = Dims(job.at("size").get<std::vector<int64_t>>())](const Json& request) -> Json {
    if (request.is_null()) {
      return pipeline->takes_gray();
    }
    const auto [width, height, channels] = request.get<std::array<int, 3>>();
    const Pixels picture{memory_.reserve(size_t{1} * width * height * channels), width, height,
                         channels};
    const Tensor made = pipeline->run(picture, arguments, size);
    Tensor({memory_.reserve(made.nbytes()), made.dtype(), made.shape()}).copy_(made);
    return {made.dtype(), std::vector(made.shape().begin(), made.shape().end())};
  };
}

Pixels IsolatedPipeline::room_for(int width, int height, int channels) {
  return picture_ = {memory_.reserve(size_t{1} * width * height * channels), width, height,
                     channels};
}

Tensor IsolatedPipeline::run() {
  const Json made = service_.ask({picture_.width, picture_.height, picture_.channels}, timeout_);
  const auto dtype = made.at(0).get<DType>();
  const Dims shape = made.at(1).get<std::vector<int64_t>>();
  const int64_t bytes = detail::count_elements(shape, size_of(dtype)) * size_of(dtype);
  return Tensor({memory_.reserve(bytes), dtype, shape});
}

}  // namespace calotype
