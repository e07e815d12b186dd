#include "runtime/images/gpu_batches.h"

#include <atomic>
#include <exception>
#include <optional>

#include <algorithm>
#include "calotype/core/thread_pool.h"
#include "runtime/core/stopwatch.h"
#include "runtime/gpu/gpu.h"
#include "runtime/images/row_maker.h"
#include "runtime/ops/resize/run.h"

namespace calotype::detail {
namespace {

/// A picture on the device.
struct Uploaded {
  ResizeJob job;
  Framing framing;
};
using Uploads = std::vector<std::optional<Uploaded>>;

struct Batch {
  size_t first = 0;
  /// Each entry's place in `made`; none for one that was not decoded.
  std::vector<std::optional<int64_t>> rows;
  Tensor made;
};

class Batcher {
 public:
  Batcher(const Recipe& recipe, const Device& device, int thread_count, const BatchSteps& steps)
      : recipe_(recipe),
        device_(device),
        packer_(recipe, device),
        thread_count_(thread_count),
        steps_(steps),
        most_bytes_(std::min<int64_t>(static_cast<int64_t>(gpu_of(device).info().memory_bytes / 8),
                                      512 << 20)) {}

  /// Decodes entries from `first` on, until there are enough or `end` is reached.
  [[nodiscard]] Uploads decode(size_t first, size_t end) const {
    // Several for each thread, since all wait for a batch's last.
    Uploads images(std::min<size_t>(end - first, std::max(32, 8 * thread_count_)));
    std::atomic<size_t> claimed = 0;
    std::atomic<int64_t> bytes = 0;
    parallel_for(images.size(), thread_count_, [&](size_t /*task*/, int slot) {
      if (bytes >= most_bytes_) {
        return;
      }
      const size_t k = claimed++;
      // The caller would take the device's failure for the file's, and skip it.
      std::exception_ptr failure;
      const bool loaded = steps_.decode(first + k, slot, [&](const Picture& picture) {
        try {
          images[k] = upload(picture);
        } catch (...) {
          failure = std::current_exception();
        }
        bytes += tensor_of(picture.pixels).nbytes() + recipe_.row_bytes();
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
  [[nodiscard]] Batch launch(size_t first, const Uploads& images) {
    Batch batch{first, {}, {}};
    std::vector<const Uploaded*> loaded;
    for (const std::optional<Uploaded>& image : images) {
      batch.rows.push_back(image ? std::optional(std::ssize(loaded)) : std::nullopt);
      if (image) {
        loaded.push_back(&*image);
      }
    }
    if (!loaded.empty()) {
      batch.made = packer_.pack(resize(loaded), {});
    }
    return batch;
  }

  /// `batch.made` is on the host by now.
  void store(const Batch& batch) const {
    parallel_for(batch.rows.size(), thread_count_, [&](size_t k, int slot) {
      const std::optional<int64_t>& row = batch.rows[k];
      steps_.store(batch.first + k, slot,
                   row ? bytes_of(batch.made[*row]) : std::span<const uint8_t>());
    });
  }

 private:
  [[nodiscard]] Uploaded upload(const Picture& picture) const {
    Tensor pixels = tensor_of(picture.pixels).to(device_);
    if (recipe_.channels() == 3) {
      pixels = (recipe_.color == Color::bgr ? pixels.flip(2) : pixels).expand({-1, -1, 3});
    }
    return {{pixels, picture.framing.shape, picture.luma}, picture.framing};
  }

  /// One launch has one output size, so padded pictures take one each.
  [[nodiscard]] Tensor resize(const std::vector<const Uploaded*>& images) const {
    const Tensor planes =
        empty({std::ssize(images), recipe_.channels(), recipe_.height, recipe_.width},
              {DType::u8, device_});
    const Tensor canvas = planes.permute({0, 2, 3, 1});
    if (std::ranges::none_of(
            images, [&](const Uploaded* image) { return is_padded(recipe_, image->framing); })) {
      run_resize(canvas, [&](int64_t k) { return images[k]->job; }, recipe_.filter, {});
      return planes;
    }
    for (int plane = 0; plane < recipe_.channels(); ++plane) {
      planes.slice(1, plane, plane + 1).fill_(padding_of(recipe_, plane));
    }
    for (int64_t k = 0; k < std::ssize(images); ++k) {
      run_resize(framed_part(canvas.slice(0, k, k + 1), images[k]->framing), images[k]->job,
                 recipe_.filter, {});
    }
    return planes;
  }

  Recipe recipe_;
  Device device_;
  Packer packer_;
  int thread_count_;
  BatchSteps steps_;
  int64_t most_bytes_;
};

}  // namespace

double resize_in_batches(size_t first, size_t end, const Recipe& recipe, const Device& device,
                         int thread_count, const BatchSteps& steps) {
  // The pool's threads upload on the default stream, so this one must launch there.
  const StreamGuard default_stream(device, nullptr);
  Batcher batcher(recipe, device, thread_count, steps);
  double seconds = 0;
  Batch running;
  for (size_t next = first; next < end || !running.rows.empty(); next += running.rows.size()) {
    const Uploads decoded = batcher.decode(next, end);
    const Stopwatch watch;
    const Batch done{running.first, running.rows, running.made.cpu()};
    running = batcher.launch(next, decoded);
    seconds += watch.seconds();
    batcher.store(done);
  }
  return seconds;
}

}  // namespace calotype::detail
