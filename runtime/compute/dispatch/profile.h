#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/compute/dispatch/variants.h"

// What `calotype tune` measured, and its file. docs/reference/formats.md describes the file.
namespace calotype {

inline constexpr int profile_version = 1;

/// One kernel, type and method at one size.
struct TunedSize {
  /// As the kernel counts its work; see Work.
  int64_t bytes = 0;
  /// The fastest on the CPU, and its time.
  Schedule best = {};
  double seconds = 0;
  /// The fastest on one thread.
  Schedule alone = {};
  /// With the data on the GPU; 0 if that was not measured.
  double gpu_seconds = 0;
};

struct TunedGpu {
  DeviceKind kind = DeviceKind::cuda;
  std::string name;
  int64_t memory_bytes = 0;
  /// Loading the driver, and the first kernel.
  double start_seconds = 0;
  /// A trip there and back costs the first, and its bytes at the second.
  double trip_seconds = 0;
  double bytes_per_second = 0;
};

struct ProfileKey {
  /// The name and the widest instruction set: a virtual machine's name may say little.
  std::string cpu;
  int threads = 0;
  std::string build;

  bool operator==(const ProfileKey&) const = default;
};

class Profile {
 public:
  ProfileKey key;
  std::optional<TunedGpu> gpu;

  /// In rising order; empty if they were not measured.
  [[nodiscard]] const std::vector<TunedSize>& sizes(Variants group) const {
    return sizes_[row_of(group.front())];
  }
  std::vector<TunedSize>& sizes(Variants group) { return sizes_[row_of(group.front())]; }

 private:
  std::vector<std::vector<TunedSize>> sizes_{variants().size()};
};

/// For this machine and build, on threads() threads.
ProfileKey current_profile_key();

/// Under XDG_CACHE_HOME or else HOME. Empty if neither is set.
std::filesystem::path profile_folder();
std::string profile_file_name(const ProfileKey& key);

std::string profile_to_text(const Profile& profile);

/// Throws ErrorCode::bad_data, with the cause, if it is damaged or was made for another key.
Profile profile_from_text(const std::string& text, const ProfileKey& key);

/// The one for threads() threads, or null. The first call reads it, and says on standard error if
/// it had to ignore one. It never loads a GPU's driver.
const Profile* active_profile();

/// From now on it is the active one for its number of threads.
void activate(Profile profile);

}  // namespace calotype
