#pragma once

#include <filesystem>
#include <optional>

#include "runtime/store/prep/row_cache.h"
#include "runtime/store/prep/work_folder.h"

// Decides which rows of an array must be made, and which can stay.
namespace calotype {

/// How much of an array earlier runs have done.
struct EarlierWork {
  /// The entries, from the first, whose rows are where they belong.
  size_t settled = 0;
  /// The output's index, if the array itself needs no change.
  const Index* finished = nullptr;
  /// The earlier output, if nobody has written to it since.
  const Store* untouched = nullptr;
  /// The attempt to go on with, and the size of its journal's good part.
  std::optional<Attempt> resumed;
  size_t journal_bytes = 0;
  /// Attempts that hold nothing of use.
  std::vector<Attempt> useless;
  /// The others, with their rows.
  std::vector<std::pair<Attempt, const Store*>> useful;
};

/// The rows that an attempt's journal lists; nothing if it has none that the job can use.
std::optional<Store> rows_of_attempt(const Attempt& attempt, const PrepJob& job);

/// Gives `cache` the earlier output and the unfinished attempts, and says what is wrong with any
/// that it cannot use. It changes no row.
EarlierWork find_earlier_work(const std::filesystem::path& array, const WorkFolder& work,
                              const PrepJob& job, RowCache& cache);

}  // namespace calotype
