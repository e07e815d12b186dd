#pragma once

#include <filesystem>
#include <span>

#include "runtime/base/function_ref.h"
#include "runtime/kernels/array_files/npy.h"
#include "runtime/store/formats/index.h"

// The interface of whatever holds earlier rows.
namespace calotype {

/// Rows that an earlier run made: a finished array, an unfinished one, or a folder.
struct Store {
  Index index;
  /// When the index was written.
  int64_t written_ns = 0;
  /// For an array.
  Descriptor file = Descriptor();
  uint64_t data_offset = npy_header_size;

  /// `bytes` has a row's size. False if the file ends first; throws if the system fails.
  [[nodiscard]] bool read(size_t row, std::span<uint8_t> bytes) const;

  /// Reads the first `rows` rows on all threads. The row is empty if it cannot be read.
  void for_each_row(size_t rows, size_t row_bytes,
                    FunctionRef<void(size_t row, std::span<const uint8_t>)> use) const;

  /// 0 for a row that cannot be read.
  [[nodiscard]] std::vector<uint64_t> hash_rows(size_t rows, size_t row_bytes) const;

  /// Reads every row, and counts those that differ from what the index says of them.
  [[nodiscard]] size_t changed_rows(size_t row_bytes) const;
};

}  // namespace calotype
