#include "calotype/dataset/stored_array.h"

#include <sys/file.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <fstream>

#include "calotype/dataset/index.h"
#include "calotype/io/hash.h"
#include "calotype/io/npy_file.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// Keeps the renames of two processes apart. Some file systems have no locks; go on without.
Descriptor lock_folder_of(const fs::path& array) {
  Descriptor folder = open_folder(folder_of(array));
  while (flock(folder.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  return folder;
}

/// Reads the whole array. Null if it does not have the shape.
Json identity_on_disk(const fs::path& array, const Json& shape) {
  const NpyHeader header = read_npy_header(array);
  if (header.descr != "|u1" || header.shape.size() != 3 || Json(header.shape) != shape) {
    return nullptr;
  }
  std::ifstream file(array, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(header.data_offset));
  std::string row(header.shape[1] * header.shape[2], '\0');
  std::vector<uint64_t> hashes;
  while (hashes.size() < header.shape[0]) {
    if (!file.read(row.data(), std::ssize(row))) {
      throw file_failure("read", array, EIO);
    }
    hashes.push_back(hash_of(bytes_of(row)));
  }
  return array_identity(header.shape, hashes);
}

bool belongs_to(const fs::path& index, const fs::path& array) {
  try {
    const Json identity = read_index(index).at("array");
    return identity == identity_on_disk(array, identity.at("shape"));
  } catch (const Json::exception&) {
    return false;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io) {
      throw;
    }
    return false;
  }
}

/// The caller holds the lock.
void settle_swap(const fs::path& array) {
  const fs::path index = index_path(array);
  const fs::path pending = pending_path(index);
  if (!id_of(pending)) {
    return;
  }
  if (belongs_to(pending, array)) {
    rename_file(pending, index);
  } else {
    unlink(pending.c_str());
  }
}

}  // namespace

fs::path index_path(const fs::path& array) {
  return fs::path(array).replace_extension(".index.json");
}

Json array_identity(std::span<const uint64_t> shape, std::span<const uint64_t> row_hashes) {
  static_assert(std::endian::native == std::endian::little,
                "the format hashes little-endian words");
  const auto* bytes = reinterpret_cast<const uint8_t*>(row_hashes.data());
  return {{"shape", std::vector(shape.begin(), shape.end())},
          {"dtype", "uint8"},
          {"hash", to_hex(hash_of({bytes, row_hashes.size_bytes()}))}};
}

void publish_array(const fs::path& path, AtomicFile& array, AtomicFile& pending_index) {
  array.sync();
  const Descriptor folder = lock_folder_of(path);
  settle_swap(path);
  const fs::path index = index_path(path);
  pending_index.commit();
  try {
    fsync(folder.get());
    array.commit();
  } catch (const Error&) {
    unlink(pending_path(index).c_str());
    throw;
  }
  rename_file(pending_path(index), index);
  fsync(folder.get());
}

std::optional<Json> open_index_of(const fs::path& array) {
  const fs::path path = index_path(array);
  if (!id_of(path) && !id_of(pending_path(path))) {
    return std::nullopt;
  }
  const Descriptor folder = lock_folder_of(array);
  settle_swap(array);
  if (!id_of(path)) {
    return std::nullopt;
  }
  Json index = read_index(path);
  const Json::json_pointer shape("/array/shape");
  if (!index.contains(shape) || index[shape] != Json(read_npy_header(array).shape)) {
    throw Error(ErrorCode::bad_data, "describes another array; run `calotype prep` again")
        .about(path.native());
  }
  return index;
}

}  // namespace calotype
