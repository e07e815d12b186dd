#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "runtime/base/files/file_lock.h"
#include "runtime/store/prep/prep_job.h"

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
  /// Waits until no other run has the folder. A dry run neither waits nor makes it.
  WorkFolder(const std::filesystem::path& array, const PrepJob& job);
  ~WorkFolder();
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;

  /// The constructor does not throw for that: a dataset that is up to date needs no writing.
  void check_writable() const;
  [[nodiscard]] bool is_held() const { return lock_.is_taken(); }

  /// False where the file system has no locks. Another run may then be writing an attempt.
  [[nodiscard]] bool is_ours_alone() const { return lock_.is_real(); }

  /// The latest first.
  [[nodiscard]] std::vector<Attempt> attempts() const;
  /// Names that no attempt has yet.
  [[nodiscard]] Attempt next_attempt() const;

 private:
  [[nodiscard]] std::vector<uint64_t> numbers() const;
  [[nodiscard]] Attempt attempt(uint64_t number) const;

  std::filesystem::path path_;
  FileLock lock_;
  std::optional<Error> failure_;
};

}  // namespace calotype
