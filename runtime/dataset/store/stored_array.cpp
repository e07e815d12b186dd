#include "runtime/dataset/store/stored_array.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "runtime/array_files/npy_file.h"
#include "runtime/io/hash.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// Keeps the renames of two processes apart. Some file systems have no locks; go on without.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& array) : folder_(open_folder(folder_of(array))) {
    while (flock(folder_.get(), LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  // Closing would not unlock it if another thread has forked meanwhile.
  ~FolderLock() { flock(folder_.get(), LOCK_UN); }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  void sync() const { fsync(folder_.get()); }

 private:
  Descriptor folder_;
};

void set_time(const fs::path& path, const timespec& time) {
  const std::array times = {timespec{0, UTIME_OMIT}, time};
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

void copy_time(const fs::path& from, const fs::path& to) {
  if (const std::optional<struct stat> status = status_of(from)) {
    set_time(to, status->st_mtim);
  }
}

Store open_pair(const fs::path& array, const fs::path& index) {
  const std::optional<struct stat> status = status_of(index);
  Store store{read_index(index), status ? changed_ns(*status) : 0};
  NpyHeader header;
  try {
    header = read_npy_header(array);
    store.file = open_regular_file(array).descriptor;
  } catch (const Error& error) {
    throw error.about(array.native());
  }
  store.data_offset = header.data_offset;
  try {
    const Recipe recipe = recipe_in(store.index);
    const Dims shape = recipe.shape(std::ssize(store.index.rows));
    if (!std::ranges::equal(shape, header.shape, std::cmp_equal<int64_t, uint64_t>) ||
        header.fortran_order || header.descr.starts_with('>') ||
        dtype_name(header.descr) != long_name(recipe.dtype)) {
      throw Error(ErrorCode::bad_data, "describes another array");
    }
  } catch (const Error& error) {
    throw error.about(index.native());
  }
  return store;
}

/// Reads the whole array.
bool belongs_to(const fs::path& index, const fs::path& array) {
  try {
    const Store store = open_pair(array, index);
    const Recipe recipe = recipe_in(store.index);
    return store.index.head.value("array", Json()) ==
           array_identity(recipe,
                          store.hash_rows(store.index.rows.size(), recipe.row_bytes(), [] {}));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io) {
      throw;
    }
    return false;
  }
}

}  // namespace

fs::path index_path(const fs::path& array) {
  return fs::path(array).replace_extension(".index.json");
}

Json array_identity(const Recipe& recipe, std::span<const uint64_t> row_hashes) {
  const Dims shape = recipe.shape(std::ssize(row_hashes));
  return {{"shape", std::vector(shape.begin(), shape.end())},
          {"dtype", long_name(recipe.dtype)},
          {"hash", to_hex(hash_of_words(row_hashes))}};
}

void publish_array(const fs::path& path, const std::optional<fs::path>& rows,
                   AtomicFile& pending_index) {
  const FolderLock folder(path);
  const fs::path index = index_path(path);
  const fs::path pending = pending_path(index);
  if (timespec now{}; rows && clock_gettime(CLOCK_REALTIME, &now) == 0) {
    // Finer than the clock that times writes, so that the next write shows however soon it comes.
    set_time(*rows, now);
  }
  pending_index.commit();
  copy_time(rows.value_or(path), pending);
  folder.sync();
  try {
    if (rows) {
      rename_file(*rows, follow_links(path));
    }
  } catch (const Error&) {
    unlink(pending.c_str());
    throw;
  }
  rename_file(pending, index);
  folder.sync();
}

void settle_swap(const fs::path& array) {
  const fs::path index = index_path(array);
  const fs::path pending = pending_path(index);
  if (!id_of(pending)) {
    return;
  }
  const FolderLock folder(array);
  if (belongs_to(pending, array)) {
    rename_file(pending, index);
  } else {
    unlink(pending.c_str());
  }
}

std::optional<Store> open_stored_array(const fs::path& array) {
  if (!id_of(index_path(array))) {
    return std::nullopt;
  }
  const FolderLock folder(array);
  return open_pair(array, index_path(array));
}

std::optional<StoredDataset> open_dataset(const fs::path& array) {
  settle_swap(array);
  try {
    std::optional<Store> store = open_stored_array(array);
    if (!store) {
      return std::nullopt;
    }
    const Recipe recipe = recipe_in(store->index);
    std::vector<std::string> classes = classes_in(store->index);
    for (const Record& row : store->index.rows) {
      if (row.label && (*row.label < 0 || *row.label >= std::ssize(classes))) {
        throw damaged_index().about(index_path(array).native());
      }
    }
    return StoredDataset{array, std::move(*store), recipe, std::move(classes)};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_data) {
      throw;
    }
    throw Error(error.code(), std::string(error.what()) + "; run `calotype prep` again");
  }
}

bool times_agree(const fs::path& array) {
  const std::optional<struct stat> of_array = status_of(array);
  const std::optional<struct stat> of_index = status_of(index_path(array));
  return of_array && of_index && modified_ns(*of_array) == modified_ns(*of_index);
}

void make_times_agree(const fs::path& array) {
  copy_time(array, index_path(array));
}

}  // namespace calotype
