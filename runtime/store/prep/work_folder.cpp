#include "runtime/store/prep/work_folder.h"

#include <unistd.h>

#include <charconv>
#include <set>

#include "runtime/base/text.h"
#include "runtime/store/formats/array_swap.h"

namespace calotype {

namespace fs = std::filesystem;

void Attempt::remove() const {
  unlink(rows.c_str());
  unlink(journal.c_str());
}

WorkFolder::WorkFolder(const fs::path& array, const PrepJob& job) : path_(work_path(array)) {
  if (job.options.dry_run) {
    return;
  }
  try {
    lock_ = FileLock(path_ / "lock", FileLock::Mode::exclusive, [&] {
      job.warn("waiting for another run that is writing " + printable(array.native()));
    });
  } catch (const Error& error) {
    if (error.error_number() == 0) {
      throw;
    }
    failure_ = id_of(path_) ? error : file_failure("write", array, error.error_number());
  }
}

WorkFolder::~WorkFolder() {
  if (is_held()) {
    unlink((path_ / "lock").c_str());
    rmdir(path_.c_str());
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
