#pragma once

#include <filesystem>

#include "runtime/base/files/json.h"
#include "runtime/execute/own_generator/generator_file.h"

// Hands a generator's files, parameters and inputs to the service.
namespace calotype {

/// Images among the inputs are decoded to .npy files, which last as long as this does.
class GivenInputs {
 public:
  explicit GivenInputs(const GeneratorFile& generator);

  /// The members that the first request of every job has.
  [[nodiscard]] const Json& request() const { return request_; }

 private:
  struct TemporaryFolder {
    std::filesystem::path path;

    TemporaryFolder() = default;
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();
  };

  void decode(const std::filesystem::path& image, Json& forms);

  TemporaryFolder folder_;
  size_t decoded_ = 0;
  Json request_;
};

}  // namespace calotype
