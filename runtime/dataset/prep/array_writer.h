#pragma once

#include <filesystem>
#include <memory>

#include "runtime/dataset/prep/writer.h"

// prep's output as an array.
namespace calotype {

/// Throws if the array or its index would take the place of a source, or of another file.
void check_array_name(const std::filesystem::path& array, const PrepJob& job);

/// Writes one .npy array and its index. If it is destroyed without a commit, its rows stay in the
/// work folder for the next run.
std::unique_ptr<Writer> make_array_writer(const std::filesystem::path& array, PrepJob& job,
                                          RowCache& cache);

}  // namespace calotype
