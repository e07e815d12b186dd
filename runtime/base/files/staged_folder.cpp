#include "runtime/base/files/staged_folder.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace calotype {

namespace fs = std::filesystem;

fs::path output_folder(const fs::path& folder) {
  fs::path target = folder;
  while (target.has_parent_path() && target != target.root_path() &&
         (!target.has_filename() || target.filename() == ".")) {
    target = target.parent_path();
  }
  target = follow_links(target);
  std::error_code ignored;
  if (id_of(target) && !fs::is_directory(target, ignored)) {
    throw Error(ErrorCode::conflict,
                "is a file, but an output that does not end in .npy is a folder")
        .about(target.native());
  }
  return target;
}

void remove_from_folder(const fs::path& folder, std::span<const std::string> names) {
  for (const std::string& name : names) {
    fs::path inner = fs::path(name).lexically_normal();
    // The names come from an index, which anyone may have edited.
    if (inner.is_absolute() || inner.native().starts_with("../")) {
      continue;
    }
    if (unlink((folder / inner).c_str()) != 0 && errno != ENOENT) {
      throw file_failure("remove", folder / inner, errno);
    }
    for (inner = inner.parent_path(); !inner.empty() && rmdir((folder / inner).c_str()) == 0;) {
      inner = inner.parent_path();
    }
  }
}

StagedFolder::StagedFolder(const fs::path& folder)
    : folder_(folder),
      folder_exists_(id_of(folder).has_value()),
      // Inside if it can be, because the folder may be a disk of its own.
      staging_(folder_exists_
                   ? folder / ".calotype-staging"
                   : folder_of(folder) / ("." + folder.filename().native() + ".calotype-staging")) {
  make_folders(staging_);
  lock_ = FileLock(staging_ / "lock", FileLock::Mode::exclusive, [&] {
    throw Error(ErrorCode::conflict, "another run is writing there").about(folder.native());
  });
  for (const char* part : {"new", "old"}) {
    std::error_code ignored;
    fs::remove_all(staging_ / part, ignored);  // What a killed run left.
    make_folders(staging_ / part);
  }
}

StagedFolder::~StagedFolder() {
  std::error_code ignored;
  for (const char* part : {"new", "old", "lock"}) {
    fs::remove_all(staging_ / part, ignored);
  }
  // NFS keeps a removed file in its folder for as long as the file is open.
  lock_ = FileLock();
  fs::remove(staging_, ignored);
}

fs::path StagedFolder::path_of(const std::string& name) const {
  return staging_ / "new" / name;
}

void StagedFolder::publish(std::span<const std::string> names) {
  if (syncfs(open_folder(staging_).get()) != 0 && errno != ENOSYS) {
    throw file_failure("write", folder_, errno);
  }
  if (folder_exists_) {
    move_in(names);
  } else {
    rename_file(staging_ / "new", folder_);
  }
}

void StagedFolder::move_in(std::span<const std::string> names) {
  const auto backup = [&](size_t index) { return staging_ / "old" / std::to_string(index); };
  size_t moved = 0;
  try {
    for (; moved < names.size(); ++moved) {
      const fs::path target = folder_ / names[moved];
      make_folders(target.parent_path());
      // A link keeps the name filled throughout, but not every file system has links.
      if (link(target.c_str(), backup(moved).c_str()) != 0 && errno != ENOENT &&
          std::rename(target.c_str(), backup(moved).c_str()) != 0 && errno != ENOENT) {
        throw file_failure("replace", target, errno);
      }
      rename_file(path_of(names[moved]), target);
    }
  } catch (const Error&) {
    for (size_t index = 0; index <= moved; ++index) {
      const fs::path target = folder_ / names[index];
      if (std::rename(backup(index).c_str(), target.c_str()) != 0 && errno == ENOENT &&
          index < moved) {
        unlink(target.c_str());
      }
    }
    throw;
  }
}

}  // namespace calotype
