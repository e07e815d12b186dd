// Finding the profile, and keeping it at hand.

#include "runtime/compute/dispatch/profile.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "calotype/core/warnings.h"
#include "runtime/base/machine.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kernel_build =
#include "kernel_build.inc"
    ;

/// All of the file's name but the build.
std::string machine_prefix(const ProfileKey& key) {
  std::string words;
  for (const unsigned char letter : key.cpu.substr(0, 100)) {
    if (letter < 128 && std::isalnum(letter) != 0) {
      words += static_cast<char>(letter | 0x20);
    } else if (!words.ends_with('-')) {
      words += '-';
    }
  }
  return fmt::format("profile-{}-{}t-", words, key.threads);
}

Profile read_profile(const fs::path& path, const ProfileKey& key) {
  constexpr size_t largest = 1 << 20;
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error || size > largest) {
    throw Error(ErrorCode::bad_data, "it is no profile");
  }
  std::ifstream file(path);
  std::string text(size, ' ');
  if (!file.read(text.data(), std::ssize(text))) {
    throw system_failure("it cannot be read", errno);
  }
  return profile_from_text(text, key);
}

struct Lookup {
  std::optional<Profile> profile = std::nullopt;
  std::string warning = {};
  /// What this replaced, which another thread may still be reading.
  const Lookup* earlier = nullptr;
};

Lookup look_up() {
  const fs::path folder = profile_folder();
  std::error_code error;
  if (!fs::is_directory(folder, error)) {
    return {};
  }
  const ProfileKey key = current_profile_key();
  fs::path path = folder / profile_file_name(key);
  if (!fs::exists(path, error)) {
    // Another build's is opened only to say that it is stale.
    path.clear();
    for (fs::directory_iterator each(folder, error), end; !error && each != end;
         each.increment(error)) {
      if (each->path().filename().native().starts_with(machine_prefix(key))) {
        path = each->path();
      }
    }
  }
  try {
    return path.empty() ? Lookup() : Lookup{read_profile(path, key)};
  } catch (const Error& problem) {
    return {.warning = fmt::format("ignoring {}: {}; `calotype tune` makes a new one",
                                   printable(path.native()), problem.what())};
  }
}

/// By number of threads. Without a lock, which a forked child could inherit while it is held.
constinit std::array<std::atomic<const Lookup*>, max_threads + 1> lookups{};

}  // namespace

ProfileKey current_profile_key() {
  return {fmt::format("{}, {}", cpu_name(), name(widest_isa())), threads(),
          std::string(kernel_build)};
}

fs::path profile_folder() {
  // XDG's rule: a relative path does not count.
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", "calotype"), std::pair("HOME", ".cache/calotype")}) {
    if (const char* value = std::getenv(variable); value != nullptr && value[0] == '/') {
      return fs::path(value) / below;
    }
  }
  return {};
}

std::string profile_file_name(const ProfileKey& key) {
  return machine_prefix(key) + key.build + ".json";
}

const Profile* active_profile() {
  std::atomic<const Lookup*>& slot = lookups[threads()];
  const Lookup* lookup = slot.load(std::memory_order_acquire);
  if (lookup == nullptr) {
    auto fresh = std::make_unique<const Lookup>(look_up());
    if (slot.compare_exchange_strong(lookup, fresh.get())) {
      lookup = fresh.release();
      if (!lookup->warning.empty()) {
        warn(lookup->warning);
      }
    }
  }
  return lookup->profile ? &*lookup->profile : nullptr;
}

void activate(Profile profile) {
  std::atomic<const Lookup*>& slot = lookups.at(profile.key.threads);
  auto* fresh = new Lookup{std::move(profile)};
  fresh->earlier = slot.exchange(fresh);
}

}  // namespace calotype
