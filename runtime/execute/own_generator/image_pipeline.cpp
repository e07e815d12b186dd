#include "runtime/execute/own_generator/image_pipeline.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "calotype/tensor/factories.h"
#include "runtime/execute/operations.h"
#include "runtime/plan/option_values.h"

namespace calotype {
namespace {

constexpr double usual_timeout = 120;

struct Axis {
  int64_t min = 0;
  int64_t extent = 1;
  int64_t stride = 0;
};

std::vector<Axis> axes_of(const Json& buffer) {
  std::vector<Axis> axes;
  for (const Json& range : buffer.at("ranges")) {
    axes.push_back({range.at(0).get<int64_t>(), range.at(1).get<int64_t>(),
                    buffer.at("strides").at(axes.size()).get<int64_t>()});
  }
  return axes;
}

Descriptor make_memory_file() {
  Descriptor file(memfd_create("calotype", MFD_CLOEXEC));
  if (!file) {
    throw system_failure("cannot share memory with the pipeline", errno);
  }
  return file;
}

}  // namespace

ImagePipeline::ImagePipeline(const GeneratorFile& generator)
    : timeout_(generator.timeout > 0 ? generator.timeout : usual_timeout),
      memory_file_(make_memory_file()),
      service_("apply", generator, memory_file_) {}

ImagePipeline::~ImagePipeline() {
  munmap(memory_.data(), memory_.size());
}

void ImagePipeline::open(const Json& request) {
  service_.ask(request);
  const Json facts = service_.ask({{"call", "describe"}});
  facts.at("generator").get_to(name_);
  facts.at("is_gray").get_to(takes_gray_);
  levels_ = tensor(facts.at("levels").get<std::vector<uint64_t>>())
                .to(detail::integer_dtype(facts.at("level_bytes").get<int>(), false))
                .unsqueeze(0);
  output_type_ = parse_dtype(facts.at("dtype").get<std::string>());
}

void ImagePipeline::lay_out(int width, int height) {
  size_ = {};
  layout_ = service_.ask({{"call", "lay_out"}, {"width", width}, {"height", height}}, timeout_);
  if (const auto bytes = layout_.at("bytes").get<size_t>(); bytes > memory_.size()) {
    void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory_file_.get(), 0);
    if (mapped == MAP_FAILED) {
      throw system_failure("cannot share memory with the pipeline", errno);
    }
    munmap(memory_.data(), memory_.size());
    memory_ = {static_cast<uint8_t*>(mapped), bytes};
  }
  size_ = {width, height};
}

void ImagePipeline::feed(const Pixels& image) {
  if (size_ != std::pair(image.width, image.height)) {
    lay_out(image.width, image.height);
  }
  std::vector<Axis> axes = axes_of(layout_.at("image"));
  axes.resize(3);
  const auto [x, y, c] = std::array{axes[0], axes[1], axes[2]};
  const auto narrow = [](int64_t number) { return static_cast<int>(number); };
  workspace_.start(image);
  perform(Crop{{narrow(x.min), narrow(y.min), narrow(x.extent), narrow(y.extent)},
               {},
               PaddingMode::edge},
          workspace_);
  const SampleView out{memory_.data(),
                       levels_.dtype(),
                       {x.extent, x.stride},
                       {c.extent, c.stride},
                       {y.extent, y.stride}};
  const SampleView colors = workspace_.picture().samples();
  uint8_t opaque = 255;
  const SampleView alpha{&opaque, DType::u8, {x.extent, 0}, {1, 0}, {y.extent, 0}};
  for (int64_t plane = 0; plane < c.extent; ++plane) {
    const int64_t channel = std::clamp<int64_t>(c.min + plane, 0, image.channels - 1);
    pack(out.part(&SampleView::channel, plane, 1),
         c.min + plane < 3 ? colors.part(&SampleView::channel, channel, 1) : alpha, levels_,
         {ScheduleKind::simd});
  }
}

Tensor ImagePipeline::run() {
  service_.ask({{"call", "run"}}, timeout_);
  const Json& output = layout_.at("output");
  std::vector<Axis> axes = axes_of(output);
  std::ranges::reverse(axes);
  if (axes.size() == 3) {
    std::ranges::rotate(axes, axes.begin() + 1);
  }
  Dims shape;
  Dims strides;
  for (const Axis& axis : axes) {
    shape.push_back(axis.extent);
    strides.push_back(axis.stride);
  }
  return Tensor({.data = memory_.data() + output.at("start").get<size_t>(),
                 .dtype = output_type_,
                 .shape = shape,
                 .strides = strides});
}

}  // namespace calotype
