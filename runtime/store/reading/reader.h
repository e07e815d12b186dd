#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "calotype/dataset/prep.h"
#include "calotype/loader/images.h"
#include "runtime/compute/tensor/mapped_file.h"
#include "runtime/store/formats/stored_array.h"
#include "runtime/store/reading/array_watch.h"

// Reads prepared arrays.
namespace calotype {

/// One or more prepared arrays, mapped, as one run of rows. Any thread may use it.
class DatasetReader {
 public:
  struct Part {
    StoredDataset stored;
    MappedFile file;
    std::unique_ptr<const ArrayWatch> watch;
    /// Read-only, with the recipe's shape.
    Tensor rows;
    /// -1 for none. A copy, since the index's mapped cache may be overwritten along with the array.
    std::vector<int32_t> labels;
    int64_t first = 0;
  };

  struct Place {
    const Part* part;
    int64_t row;
  };

  /// Shards go in their own order, and other arrays in the one given. All need one recipe and the
  /// same classes. Unless `partial`, shards must be a whole set.
  DatasetReader(std::span<const std::filesystem::path> arrays, bool partial);
  DatasetReader(const DatasetReader&) = delete;
  DatasetReader& operator=(const DatasetReader&) = delete;

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] const Recipe& recipe() const { return parts_[0].stored.recipe; }
  [[nodiscard]] int64_t size() const { return parts_.back().first + parts_.back().rows.size(0); }

  /// A negative row counts from the end. Throws ErrorCode::out_of_range.
  [[nodiscard]] Place locate(int64_t row) const;
  /// Before and after reading these rows under their parts' ArrayWatch::guard(). They throw if the
  /// rows were cut off or overwritten.
  void check_whole(std::span<const Place> rows) const;
  void check_unchanged(std::span<const Place> rows) const;

  /// Asks the disk for these rows, without waiting.
  void prefetch(std::span<const int64_t> rows) const;

 private:
  std::vector<Part> parts_;
};

/// The rows as a Loader's pictures. If it `reads_pixels`, it throws for a dataset of floats.
Images images_of(std::shared_ptr<const DatasetReader> dataset, bool reads_pixels);

}  // namespace calotype
