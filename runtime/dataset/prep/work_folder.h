#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "runtime/dataset/prep/prep_job.h"

// The hidden folder that lets a stopped run resume.
namespace calotype {

/// The rows and the journal of one run that has not finished.
struct Attempt {
  std::filesystem::path rows;
  std::filesystem::path journal;

  void remove() const;
};

/// Where an array is built, beside it: "a.npy.partial". It goes when it holds no attempt.
class WorkFolder {
 public:
  static std::filesystem::path path_for(const std::filesystem::path& array);

  /// Waits until no other run has the folder. A dry run neither waits nor makes it.
  WorkFolder(const std::filesystem::path& array, const PrepJob& job);
  ~WorkFolder();
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;

  /// The constructor does not throw for that: a dataset that is up to date needs no writing.
  void check_writable() const;
  [[nodiscard]] bool is_held() const { return static_cast<bool>(lock_); }

  /// The latest first.
  [[nodiscard]] std::vector<Attempt> attempts() const;
  /// Names that no attempt has yet.
  [[nodiscard]] Attempt next_attempt() const;

 private:
  void take_lock(const std::filesystem::path& array, const PrepJob& job);
  [[nodiscard]] std::vector<uint64_t> numbers() const;
  [[nodiscard]] Attempt attempt(uint64_t number) const;

  std::filesystem::path path_;
  Descriptor lock_;
  std::optional<Error> failure_;
};

}  // namespace calotype
