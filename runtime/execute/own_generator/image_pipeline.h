#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "calotype/tensor/tensor.h"
#include "runtime/execute/own_generator/service.h"
#include "runtime/execute/workspace.h"

// A user's pipeline in a process of its own, which takes one image after another through shared
// memory. python/calotype_halide/applying.py answers the requests.
namespace calotype {

class ImagePipeline {
 public:
  explicit ImagePipeline(const GeneratorFile& generator);
  ~ImagePipeline();
  ImagePipeline(const ImagePipeline&) = delete;
  ImagePipeline& operator=(const ImagePipeline&) = delete;

  /// Builds the pipeline, or finds it in the cache.
  void open(const Json& request);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool takes_gray() const { return takes_gray_; }

  /// Copies the image in. Where the pipeline reads beyond it, its edges repeat.
  void feed(const Pixels& image);
  /// Returns the first output: (H, W, C) if it has three dimensions, and otherwise with x last.
  /// It lasts until the next feed().
  Tensor run();

 private:
  void lay_out(int width, int height);

  double timeout_;
  Descriptor memory_file_;
  Service service_;
  std::span<uint8_t> memory_;
  std::string name_;
  bool takes_gray_ = false;
  /// The bits that each of an image's levels becomes.
  Tensor levels_;
  Workspace workspace_;
  DType output_type_ = DType::u8;
  /// The layout, and the size of image that it is for.
  Json layout_;
  std::pair<int, int> size_;
};

}  // namespace calotype
