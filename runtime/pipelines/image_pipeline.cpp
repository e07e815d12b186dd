#include "runtime/pipelines/image_pipeline.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "runtime/options/values.h"

namespace calotype {
namespace {

constexpr double usual_timeout = 120;
constexpr int opaque = 255;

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

template <typename Word>
void copy_in(const ImageView& image, const std::array<uint64_t, 256>& bits, std::vector<Axis> axes,
             uint8_t* memory) {
  std::array<Word, 256> levels{};
  std::ranges::transform(bits, levels.begin(),
                         [](uint64_t each) { return static_cast<Word>(each); });
  axes.resize(3);
  const Axis x = axes[0];
  const Axis y = axes[1];
  const Axis c = axes[2];
  const int64_t step = image.channels;
  const int64_t first = std::clamp<int64_t>(-x.min, 0, x.extent);
  const int64_t end = std::clamp<int64_t>(image.width - x.min, first, x.extent);
  for (int64_t row = 0; row < y.extent; ++row) {
    const uint8_t* pixels =
        image.row(static_cast<int>(std::clamp<int64_t>(y.min + row, 0, image.height - 1)));
    for (int64_t plane = 0; plane < c.extent; ++plane) {
      Word* out = reinterpret_cast<Word*>(memory) + row * y.stride + plane * c.stride;
      const uint8_t* in = pixels + std::clamp<int64_t>(c.min + plane, 0, step - 1);
      const auto fill = [&](int64_t from, int64_t to, Word value) {
        for (int64_t k = from; k < to; ++k) {
          out[k * x.stride] = value;
        }
      };
      if (c.min + plane >= 3) {
        fill(0, x.extent, levels[opaque]);
        continue;
      }
      fill(0, first, levels[in[0]]);
#pragma GCC unroll 8
      for (int64_t k = first; k < end; ++k) {
        out[k * x.stride] = levels[in[(x.min + k) * step]];
      }
      fill(end, x.extent, levels[in[(image.width - 1) * step]]);
    }
  }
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
  facts.at("levels").get_to(levels_);
  facts.at("level_bytes").get_to(level_bytes_);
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

void ImagePipeline::feed(const ImageView& image) {
  if (size_ != std::pair(image.width, image.height)) {
    lay_out(image.width, image.height);
  }
  constexpr std::array copiers = {copy_in<uint8_t>, copy_in<uint16_t>, copy_in<uint32_t>,
                                  copy_in<uint64_t>};
  copiers.at(std::countr_zero(static_cast<unsigned>(level_bytes_)))(
      image, levels_, axes_of(layout_.at("image")), memory_.data());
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
