#include "runtime/base/files/lost_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <utility>

namespace calotype {
namespace {

struct GuardedRead {
  std::span<const uint8_t> mapping;
  std::atomic<bool>* has_lost = nullptr;
};

thread_local GuardedRead guarded_read;
struct sigaction earlier_bus_action;
size_t lost_page_size = 0;

// NOLINTNEXTLINE(misc-const-correctness): as sigaction() has it
void on_bus_error(int number, siginfo_t* info, void* /*context*/) {
  const int error_before = errno;
  const auto [mapping, has_lost] = guarded_read;
  const bool is_fault = info->si_code > 0;
  const size_t offset =
      reinterpret_cast<uintptr_t>(info->si_addr) - reinterpret_cast<uintptr_t>(mapping.data());
  if (is_fault && offset < mapping.size()) {
    *has_lost = true;
    // All the rest at once, since a process may have only so many mappings.
    const size_t start = offset - offset % lost_page_size;
    if (mmap(static_cast<char*>(info->si_addr) - (offset - start), mapping.size() - start,
             PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
      errno = error_before;
      return;
    }
  }
  // A fault comes again by itself.
  sigaction(number, &earlier_bus_action, nullptr);
  if (!is_fault) {
    std::raise(number);
  }
}

}  // namespace

void survive_lost_pages(std::span<const uint8_t> mapping, std::atomic<bool>& has_lost,
                        FunctionRef<void()> work) {
  static std::once_flag is_installed;
  std::call_once(is_installed, [] {
    lost_page_size = sysconf(_SC_PAGESIZE);
    struct sigaction action = {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &earlier_bus_action);
  });
  const struct Restorer {
    GuardedRead outer;
    ~Restorer() { guarded_read = outer; }
  } restorer{std::exchange(guarded_read, {mapping, &has_lost})};
  work();
}

}  // namespace calotype
