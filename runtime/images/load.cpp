#include "calotype/dataset/load.h"

#include <cstring>
#include <exception>

#include "runtime/images/recipe_rules.h"
#include "runtime/images/worker_team.h"

namespace calotype {

Tensor load(std::span<const std::filesystem::path> paths, const PrepOptions& options) {
  check_recipe(options.recipe);
  check_resize_schedule(options.schedule);
  const Tensor rows = empty(options.recipe.shape(std::ssize(paths)), options.recipe.dtype);
  std::vector<std::exception_ptr> failures(paths.size());
  const auto read = [&](size_t entry, int /*slot*/, FunctionRef<void(ByteSource&)> work) {
    if (options.interrupt != nullptr && *options.interrupt) {
      throw Error(ErrorCode::interrupted, "interrupted");
    }
    try {
      FileSource file(paths[entry]);
      work(file);
      return true;
    } catch (const Error& error) {
      failures[entry] = std::make_exception_ptr(error.about(paths[entry].native()));
      throw;
    }
  };
  const auto store = [&](size_t entry, int /*slot*/, std::span<const uint8_t> row) {
    std::memcpy(rows[static_cast<int64_t>(entry)].data_ptr(), row.data(), row.size());
  };
  try {
    WorkerTeam(image_settings_of(options), paths.size()).make_rows(0, paths.size(), {read, store});
  } catch (...) {
    // Report the earliest file, whichever thread failed first.
    for (const std::exception_ptr& failure : failures) {
      if (failure) {
        std::rethrow_exception(failure);
      }
    }
    throw;
  }
  return rows;
}

}  // namespace calotype
