#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/base/files/byte_source.h"
#include "runtime/sources/archives/member.h"

// A file that holds many images.
namespace calotype {

/// Any thread may open members. Only some archives keep a descriptor, so there may be thousands of
/// shards. All its errors are ArchiveErrors.
class Archive {
 public:
  enum class Kind { tar, compressed_tar, zip, indexed };

  /// By the content, and for a damaged file by the name. Nothing for an image or any other file.
  static std::optional<Kind> kind_of(const std::filesystem::path& path);

  /// `shown` is its name in messages. It keeps `owner` alive.
  Archive(const std::filesystem::path& path, std::filesystem::path shown, Kind kind,
          std::shared_ptr<const void> owner = nullptr);
  ~Archive();
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const std::filesystem::path& shown() const { return shown_; }
  /// When it was first opened.
  [[nodiscard]] const struct stat& status() const { return status_; }
  /// Whether its path still leads to that file, unwritten.
  [[nodiscard]] bool is_unchanged() const;

  /// The archive's own bytes; of a compressed tar, unpacked. Throws if it has changed meanwhile.
  [[nodiscard]] std::unique_ptr<ByteSource> open_whole() const;

  /// `name` is for errors, and `stamp` is the source's version. The members of a compressed tar
  /// come quickly only in its own order.
  [[nodiscard]] std::unique_ptr<ByteSource> open(const Member& member, std::string_view name,
                                                 uint64_t stamp) const;

  /// Frees what a compressed tar keeps between its members.
  void close_stream() const;

 private:
  /// Of an archive that is no compressed tar. It must not outlive the archive.
  [[nodiscard]] std::shared_ptr<ByteSource> shared_file() const;
  void read(const Member& member, std::span<uint8_t> bytes) const;

  std::filesystem::path path_;
  std::filesystem::path shown_;
  Kind kind_;
  std::shared_ptr<const void> owner_;
  struct stat status_ = {};
  /// Owned. It has no lock, which a fork could find held.
  mutable std::atomic<ByteSource*> kept_file_ = nullptr;
  mutable std::atomic<int64_t> openings_ = 0;
  mutable std::mutex stream_mutex_;
  mutable std::unique_ptr<ByteSource> stream_;
  /// Links ask for the same member again, which the stream has passed by then.
  mutable std::optional<uint64_t> latest_offset_;
  mutable std::vector<uint8_t> latest_;
};

/// The name without "." and empty parts, and so never absolute.
std::string clean_member_name(std::string_view name);

/// For a path that leads into an archive, such as "data.zip/train": the archive, and the rest.
std::optional<std::pair<std::filesystem::path, std::string>> split_at_archive(
    const std::filesystem::path& path);

/// The bytes of a file that `path` names inside an archive.
std::string read_file_in_archive(const std::filesystem::path& path, std::string_view encoding = {});

}  // namespace calotype
