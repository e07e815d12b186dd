#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "calotype/tensor/tensor.h"
#include "runtime/execute/own_generator/service.h"
#include "runtime/execute/workspace.h"

// A PicturePipeline in a forked process, so that a crash or a hang can be told with the image's
// name. Pictures and results pass through shared memory.
namespace calotype {

class IsolatedPipeline {
 public:
  /// `job` is what python/calotype_halide/loading.py answers for `apply`, with the output's "size"
  /// and the pipeline's "threads".
  IsolatedPipeline(const Json& job, double timeout);

  [[nodiscard]] bool takes_gray() const { return takes_gray_; }

  /// Dense room for the next picture, which lasts until run().
  Pixels room_for(int width, int height, int channels);
  /// As PicturePipeline::run(), but dense. It lasts until the next room_for().
  Tensor run();

 private:
  /// Each process maps it again when it has grown.
  class SharedMemory {
   public:
    SharedMemory();
    SharedMemory(const SharedMemory&) = delete;
    SharedMemory& operator=(const SharedMemory&) = delete;
    ~SharedMemory();

    uint8_t* reserve(size_t bytes);

   private:
    Descriptor file_;
    std::span<uint8_t> mapped_;
  };

  Service::Answerer answerer_for(const Json& job);

  double timeout_;
  SharedMemory memory_;
  Service service_;
  bool takes_gray_;
  Pixels picture_;
};

}  // namespace calotype
