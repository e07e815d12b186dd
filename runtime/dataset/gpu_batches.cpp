#include "calotype/dataset/gpu_batches.h"

#include <atomic>
#include <exception>
#include <optional>

#include "calotype/core/stopwatch.h"
#include "calotype/core/thread_pool.h"
#include "calotype/gpu/gpu.h"
#include "calotype/ops/resize_views.h"

namespace calotype::detail {
namespace {

struct Batch {
  size_t first = 0;
  /// Each entry's row of `resized`; none for a skipped one.
  std::vector<std::optional<int64_t>> rows;
  Tensor resized;
};

class Batcher {
 public:
  Batcher(const Recipe& recipe, const Device& device, int thread_count, const BatchSteps& steps)
      : size_{recipe.width, recipe.height},
        filter_(recipe.filter),
        device_(device),
        thread_count_(thread_count),
        steps_(steps),
        most_bytes_(std::min<int64_t>(static_cast<int64_t>(gpu_of(device).info().memory_bytes / 8),
                                      512 << 20)) {}

  /// Decodes entries from `first` on, until there are enough or `end` is reached.
  [[nodiscard]] std::vector<std::optional<GpuImage>> decode(size_t first, size_t end) const {
    // Several for each thread, since all wait for a batch's last.
    std::vector<std::optional<GpuImage>> images(
        std::min<size_t>(end - first, std::max(32, 8 * thread_count_)));
    std::atomic<size_t> claimed = 0;
    std::atomic<int64_t> bytes = 0;
    parallel_for(images.size(), thread_count_, [&](size_t /*task*/, int slot) {
      if (bytes >= most_bytes_) {
        return;
      }
      const size_t k = claimed++;
      // The loader would take the device's failure for the file's, and skip it.
      std::exception_ptr failure;
      const bool loaded =
          steps_.decode(first + k, slot, [&](const ImageView& picture, const LumaWeights& luma) {
            try {
              images[k] = make_gpu_image(tensor_of(picture), size_, {filter_, luma}, device_);
            } catch (...) {
              failure = std::current_exception();
            }
            bytes += tensor_of(picture).nbytes() + size_.width * size_.height;
          });
      if (failure) {
        std::rethrow_exception(failure);
      }
      if (!loaded) {
        images[k].reset();
      }
    });
    images.resize(claimed);
    return images;
  }

  /// Returns before the device is done.
  [[nodiscard]] Batch launch(size_t first,
                             const std::vector<std::optional<GpuImage>>& images) const {
    Batch batch{first, {}, {}};
    std::vector<GpuImage> loaded;
    for (const std::optional<GpuImage>& image : images) {
      batch.rows.push_back(image ? std::optional(std::ssize(loaded)) : std::nullopt);
      if (image) {
        loaded.push_back(*image);
      }
    }
    if (!loaded.empty()) {
      batch.resized = empty({std::ssize(loaded), size_.height, size_.width}, {DType::u8, device_});
      resize_on_gpu(batch.resized, loaded);
    }
    return batch;
  }

  /// `batch.resized` is on the host by now.
  void store(const Batch& batch) const {
    parallel_for(batch.rows.size(), thread_count_, [&](size_t k, int slot) {
      const std::optional<int64_t>& row = batch.rows[k];
      const ImageView image{row ? batch.resized[*row].data<uint8_t>() : nullptr,
                            static_cast<int>(size_.width), static_cast<int>(size_.height)};
      steps_.store(batch.first + k, slot, image);
    });
  }

 private:
  Size size_;
  Filter filter_;
  Device device_;
  int thread_count_;
  BatchSteps steps_;
  int64_t most_bytes_;
};

}  // namespace

double resize_in_batches(size_t count, const Recipe& recipe, const Device& device, int thread_count,
                         const BatchSteps& steps) {
  // The pool's threads upload on the default stream, so this one must launch there.
  const StreamGuard default_stream(device, nullptr);
  const Batcher batcher(recipe, device, thread_count, steps);
  double seconds = 0;
  Batch running;
  for (size_t next = 0; next < count || !running.rows.empty(); next += running.rows.size()) {
    const std::vector<std::optional<GpuImage>> decoded = batcher.decode(next, count);
    const Stopwatch watch;
    const Batch done{running.first, running.rows, running.resized.cpu()};
    running = batcher.launch(next, decoded);
    seconds += watch.seconds();
    batcher.store(done);
  }
  return seconds;
}

}  // namespace calotype::detail
