#pragma once

#include <filesystem>
#include <map>

#include "runtime/base/files/byte_source.h"
#include "runtime/base/files/json.h"
#include "runtime/execute/own_generator/generator_file.h"

// Hands a generator's files, parameters and inputs to the service.
namespace calotype {

/// Images among the inputs are decoded to .npy files, which last as long as this does.
class GivenInputs {
 public:
  /// The members that the first request of every job has, but for "inputs".
  static Json request_for(const GeneratorFile& generator);

  /// Each setting is "NAME=VALUE".
  Json inputs_of(const std::vector<std::string>& settings);
  /// One input's entry in that. Errors name `path`.
  Json picture(ByteSource& source, const std::filesystem::path& path);

 private:
  struct TemporaryFolder {
    std::filesystem::path path;

    TemporaryFolder() = default;
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();
  };

  TemporaryFolder folder_;
  size_t decoded_ = 0;
  /// By the value.
  std::map<std::string, Json> known_;
};

}  // namespace calotype
