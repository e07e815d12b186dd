#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "calotype/dataset/prep.h"
#include "calotype/tensor/tensor.h"
#include "runtime/base/files/json.h"
#include "runtime/sources/scan.h"

// Where `apply` puts its results: one array, or a folder of images.
namespace calotype {

inline constexpr int applied_list_version = 1;

/// Nothing shows under the output's name before commit().
class AppliedOutput {
 public:
  AppliedOutput() = default;
  AppliedOutput(const AppliedOutput&) = delete;
  AppliedOutput& operator=(const AppliedOutput&) = delete;
  virtual ~AppliedOutput() = default;

  /// From any thread. `result` is dense. Adds to `row`, which is the result's line in the list.
  virtual void write(size_t entry, size_t number, const Tensor& result, Json& row) = 0;
  /// `list` has the rows, and gets a file of its own.
  virtual void commit(Json list) = 0;
  /// Empty, unless values did not fit the files.
  [[nodiscard]] virtual std::string warning() const { return {}; }
};

/// The list of the run that wrote `output`; null if there is none.
Json earlier_applied_list(const std::filesystem::path& output, bool overwrites);

/// Unless the options overwrite, it throws for what `apply` did not make, or made of other images.
std::unique_ptr<AppliedOutput> open_applied_output(const std::filesystem::path& output,
                                                   const Listing& listing, const Json& earlier,
                                                   const PrepOptions& options);

}  // namespace calotype
