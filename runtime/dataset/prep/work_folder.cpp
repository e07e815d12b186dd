#include "runtime/dataset/prep/work_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <set>
#include <thread>

#include "runtime/core/text.h"

namespace calotype {

namespace fs = std::filesystem;

void Attempt::remove() const {
  unlink(rows.c_str());
  unlink(journal.c_str());
}

fs::path WorkFolder::path_for(const fs::path& array) {
  return follow_links(array).native() + ".partial";
}

WorkFolder::WorkFolder(const fs::path& array, const PrepJob& job) : path_(path_for(array)) {
  if (!job.options.dry_run) {
    take_lock(array, job);
  }
}

void WorkFolder::take_lock(const fs::path& array, const PrepJob& job) {
  const fs::path name = path_ / "lock";
  for (bool has_waited = false;; job.stop_if_interrupted()) {
    if (mkdir(path_.c_str(), 0777) != 0 && errno != EEXIST) {
      failure_ = file_failure("write", array, errno);
      return;
    }
    Descriptor lock(open(name.c_str(), O_CREAT | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0666));
    if (!lock) {
      // The run before may have removed the folder just now.
      if (errno == ENOENT && follow_links(path_) == path_) {
        continue;
      }
      failure_ = file_failure("write", name, errno);
      return;
    }
    // Some file systems have no locks; go on without.
    const bool is_free = flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (const std::optional<FileId> held = id_of(lock); is_free && held && id_of(name) == held) {
      lock_ = std::move(lock);
      return;
    }
    if (!is_free && !std::exchange(has_waited, true)) {
      job.warn("waiting for another run that is writing " + printable(array.native()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

WorkFolder::~WorkFolder() {
  if (lock_) {
    unlink((path_ / "lock").c_str());
    rmdir(path_.c_str());
    // A child that was forked meanwhile has it open too.
    flock(lock_.get(), LOCK_UN);
  }
}

void WorkFolder::check_writable() const {
  if (failure_) {
    throw Error(*failure_);
  }
}

std::vector<uint64_t> WorkFolder::numbers() const {
  std::set<uint64_t> numbers;
  std::error_code error;
  for (fs::directory_iterator item(path_, error); !error && item != fs::directory_iterator();
       item.increment(error)) {
    const std::string name = item->path().filename();
    uint32_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (const Attempt named = attempt(number);
        item->path() == named.rows || item->path() == named.journal) {
      numbers.insert(number);
    }
  }
  return {numbers.rbegin(), numbers.rend()};
}

Attempt WorkFolder::attempt(uint64_t number) const {
  const std::string stem = path_ / std::to_string(number);
  return {stem + ".rows", stem + ".journal"};
}

std::vector<Attempt> WorkFolder::attempts() const {
  std::vector<Attempt> attempts;
  for (const uint64_t number : numbers()) {
    attempts.push_back(attempt(number));
  }
  return attempts;
}

Attempt WorkFolder::next_attempt() const {
  const std::vector<uint64_t> taken = numbers();
  return attempt(taken.empty() ? 1 : taken.front() + 1);
}

}  // namespace calotype
