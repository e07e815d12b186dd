#include "calotype/dataset/array_writer.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <map>
#include <mutex>

#include "calotype/core/stopwatch.h"
#include "calotype/core/text.h"
#include "calotype/dataset/stored_array.h"
#include "calotype/io/npy.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// How far the other threads may run ahead of one slow image.
constexpr size_t most_held_bytes = 32 << 20;
constexpr uint64_t write_back_bytes = 8 << 20;

/// An image's row number depends on how many earlier entries are skipped, so an image that is
/// finished early is held until they are all known.
class ArrayWriter final : public Writer {
 public:
  ArrayWriter(const fs::path& array, size_t entries, const Recipe& recipe)
      : path_(array),
        array_(array),
        index_(pending_path(index_path(array))),
        row_bytes_(static_cast<size_t>(recipe.width) * recipe.height),
        window_(std::max<size_t>(most_held_bytes / row_bytes_, 1)),
        row_hashes_(entries) {}

  double add(size_t entry, const ImageView& image) override {
    const std::span<const uint8_t> pixels(image.data, row_bytes_);
    const Stopwatch watch;
    std::unique_lock lock(mutex_);
    advanced_.wait(lock, [&] { return entry <= next_entry_ + window_ || abandoned_; });
    const double waited = watch.seconds();
    if (abandoned_) {
      return waited;
    }
    if (entry == next_entry_) {
      write_next_row(lock, pixels);
    } else {
      Pixels copy = take_spare();
      lock.unlock();
      copy.assign(pixels.begin(), pixels.end());
      lock.lock();
      held_.emplace(entry, std::move(copy));
    }
    write_held_rows(lock);
    return waited;
  }

  void skip(size_t entry) override {
    std::unique_lock lock(mutex_);
    held_.emplace(entry, Pixels());
    write_held_rows(lock);
  }

  void abandon() override {
    const std::scoped_lock lock(mutex_);
    abandoned_ = true;
    advanced_.notify_all();
  }

  std::vector<std::string> commit(const IndexContents& contents) override {
    const std::array<uint64_t, 3> shape = {rows_, static_cast<uint64_t>(contents.recipe.height),
                                           static_cast<uint64_t>(contents.recipe.width)};
    array_.write_at(0, bytes_of(make_npy_header("|u1", shape)));
    write_index(index_, contents,
                {{"array", array_identity(shape, std::span(row_hashes_).first(rows_))}});
    publish_array(path_, array_, index_);
    return {};
  }

 private:
  using Pixels = std::vector<uint8_t>;

  Pixels take_spare() {
    if (spares_.empty()) {
      return {};
    }
    Pixels spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }

  /// Takes the row's number under the lock, and writes without it.
  void write_next_row(std::unique_lock<std::mutex>& lock, std::span<const uint8_t> pixels) {
    const size_t row = rows_++;
    advance();
    lock.unlock();
    row_hashes_[row] = hash_of(pixels);
    const uint64_t offset = npy_header_size + row * row_bytes_;
    array_.write_at(offset, pixels);
    const uint64_t begin = offset / write_back_bytes * write_back_bytes;
    const uint64_t end = (offset + row_bytes_) / write_back_bytes * write_back_bytes;
    if (end > begin) {
      array_.start_write_back(begin, end - begin);
    }
    lock.lock();
  }

  void write_held_rows(std::unique_lock<std::mutex>& lock) {
    while (const auto next = held_.extract(next_entry_)) {
      if (next.mapped().empty()) {
        advance();
      } else {
        write_next_row(lock, next.mapped());
        spares_.push_back(std::move(next.mapped()));
      }
    }
  }

  void advance() {
    ++next_entry_;
    advanced_.notify_all();
  }

  fs::path path_;
  AtomicFile array_;
  AtomicFile index_;
  size_t row_bytes_;
  size_t window_;
  std::vector<uint64_t> row_hashes_;

  std::mutex mutex_;
  std::condition_variable advanced_;
  /// Entries that came before their turn. A skipped one has no pixels.
  std::map<size_t, Pixels> held_;
  std::vector<Pixels> spares_;
  size_t next_entry_ = 0;
  size_t rows_ = 0;
  bool abandoned_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_array_writer(const fs::path& array, const Listing& listing,
                                          const Recipe& recipe) {
  for (const fs::path& output : {array, index_path(array)}) {
    check_regular_or_absent(output);
    const std::optional<FileId> id = id_of(output);
    if (id && std::ranges::count(listing.entries, *id, &Entry::id) > 0) {
      throw would_overwrite_source(output);
    }
  }
  if (const fs::path target = follow_links(array);
      target != array && id_of(index_path(target)) &&
      id_of(index_path(target)) != id_of(index_path(array))) {
    throw Error(ErrorCode::conflict,
                "is a link to a dataset whose own index would go stale; write to " +
                    printable(target.native()))
        .about(array.native());
  }
  make_folders(folder_of(array));
  return std::make_unique<ArrayWriter>(array, listing.entries.size(), recipe);
}

}  // namespace calotype
