#include "calotype/dataset/load.h"

#include <cstring>
#include <exception>

#include "runtime/images/gpu_batches.h"
#include "runtime/images/recipe_rules.h"
#include "runtime/images/row_maker.h"
#include "runtime/ops/resize/resize_views.h"

namespace calotype {
namespace {

class RowsInMemory {
 public:
  RowsInMemory(std::span<const std::filesystem::path> paths, const PrepOptions& options)
      : paths_(paths),
        options_(options),
        rows_(empty(options.recipe.shape(std::ssize(paths)), options.recipe.dtype)),
        loaders_(std::clamp<size_t>(paths.size(), 1, threads())),
        failures_(paths.size()) {}

  Tensor fill() {
    const Device device = device_for(options_.schedule.kind);
    try {
      device.is_cpu() ? fill_on_cpu() : fill_on_gpu(device);
    } catch (...) {
      // The earliest file's, whichever thread failed first.
      for (const std::exception_ptr& failure : failures_) {
        if (failure) {
          std::rethrow_exception(failure);
        }
      }
      throw;
    }
    return rows_;
  }

 private:
  [[nodiscard]] int workers() const { return static_cast<int>(loaders_.size()); }

  void fill_on_cpu() {
    std::vector<std::optional<RowMaker>> renderers(loaders_.size());
    parallel_for(paths_.size(), workers(), [&](size_t entry, int slot) {
      std::optional<RowMaker>& kept = renderers[slot];
      RowMaker& renderer = kept ? *kept : kept.emplace(options_.recipe);
      decode(entry, slot, [&](const Picture& picture) {
        store(entry, renderer.make(picture, options_.schedule));
      });
    });
  }

  void fill_on_gpu(const Device& device) {
    const auto decode_entry = [&](size_t entry, int slot, PictureSink sink) {
      decode(entry, slot, sink);
      return true;
    };
    const auto store_entry = [&](size_t entry, int /*slot*/, std::span<const uint8_t> row) {
      store(entry, row);
    };
    detail::resize_in_batches(0, paths_.size(), options_.recipe, device, workers(),
                              {decode_entry, store_entry});
  }

  void decode(size_t entry, int slot, PictureSink sink) {
    if (options_.interrupt != nullptr && *options_.interrupt) {
      throw Error(ErrorCode::interrupted, "interrupted");
    }
    try {
      std::optional<PictureReader>& kept = loaders_[slot];
      PictureReader& loader = kept ? *kept : kept.emplace(options_, budget_);
      loader.load_or_throw(paths_[entry], sink);
    } catch (...) {
      failures_[entry] = std::current_exception();
      throw;
    }
  }

  void store(size_t entry, std::span<const uint8_t> row) const {
    std::memcpy(rows_[static_cast<int64_t>(entry)].data_ptr(), row.data(), row.size());
  }

  std::span<const std::filesystem::path> paths_;
  const PrepOptions& options_;
  Tensor rows_;
  MemoryBudget budget_{decoding_budget};
  std::vector<std::optional<PictureReader>> loaders_;
  std::vector<std::exception_ptr> failures_;
};

}  // namespace

Tensor load(std::span<const std::filesystem::path> paths, const PrepOptions& options) {
  check_recipe(options.recipe);
  check_resize_schedule(options.schedule);
  return RowsInMemory(paths, options).fill();
}

}  // namespace calotype
