#include "runtime/sources/archives/archive.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "calotype/core/image.h"
#include "runtime/base/files/buffered_source.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/files/format.h"
#include "runtime/base/text.h"
#include "runtime/sources/archives/tar.h"
#include "runtime/sources/archives/unpacked_stream.h"
#include "runtime/sources/archives/zip.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

std::atomic<int64_t> kept_files = 0;

/// The rest of the descriptors are the program's.
int64_t most_kept_files() {
  return std::min<int64_t>(sysconf(_SC_OPEN_MAX) / 16, 1024);
}

/// A member that is read in place.
class MemberRange final : public ByteSource {
 public:
  MemberRange(const Archive& archive, std::shared_ptr<ByteSource> whole, uint64_t offset,
              uint64_t size, uint64_t stamp)
      : archive_(archive), whole_(std::move(whole)), range_(*whole_, offset, size), stamp_(stamp) {}

  [[nodiscard]] uint64_t size() const override { return range_.size(); }

  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) override {
    const size_t count = range_.read_at(offset, bytes);
    if (count < bytes_inside(*this, offset, bytes.size())) {
      throw ArchiveError(archive_.shown().native(),
                         {ErrorCode::io, "was cut off while it was being read"});
    }
    return count;
  }

  [[nodiscard]] SourceVersion version() const override {
    try {
      return {whole_->version().modified_ns, stamp_};
    } catch (const Error& error) {
      throw ArchiveError(archive_.shown().native(), error);
    }
  }

 private:
  const Archive& archive_;
  std::shared_ptr<ByteSource> whole_;
  RangeSource range_;
  uint64_t stamp_;
};

}  // namespace

std::optional<Archive::Kind> Archive::kind_of(const fs::path& path) {
  std::array<uint8_t, 512> buffer{};
  std::span<const uint8_t> head;
  const auto is_named = [&](std::string_view extension) {
    return has_extension(path.native(), {&extension, 1});
  };
  const auto is_image = [&] {
    return format_of(head) != Format::unknown || has_image_extension(path.native());
  };
  bool has_zip_at_end = false;
  try {
    FileSource file(path);
    head = std::span(buffer).first(file.read_at(0, buffer));
    has_zip_at_end = (is_named("zip") || !is_image()) && ends_as_zip(file);
  } catch (const Error& error) {
    if (!is_fault_of_image(error)) {
      throw error.about(path.native());
    }
  }
  // A tar starts with its first member's name, which may look like anything.
  if (is_tar(head)) {
    return Kind::tar;
  }
  if (is_image() && !has_zip_at_end) {
    return std::nullopt;
  }
  if (text_of(head).starts_with("PAR1") || is_named("parquet")) {
    throw Error(
        ErrorCode::invalid_argument,
        "a Parquet file is read by the Python package: calotype.prep() or calotype.Images()")
        .about(path.native());
  }
  if (is_compressed(head) || is_named("tgz") || is_named("gz")) {
    return Kind::compressed_tar;
  }
  if (is_zip(head) || is_named("zip") || (has_zip_at_end && !is_named("tar"))) {
    return Kind::zip;
  }
  return is_named("tar") ? std::optional(Kind::tar) : std::nullopt;
}

Archive::Archive(const fs::path& path, fs::path shown, Kind kind, std::shared_ptr<const void> owner)
    : path_(fs::absolute(path)), shown_(std::move(shown)), kind_(kind), owner_(std::move(owner)) {
  try {
    status_ = open_regular_file(path_).status;
  } catch (const Error& error) {
    throw ArchiveError(shown_.native(), error);
  }
}

std::unique_ptr<ByteSource> Archive::open_whole() const {
  auto file = std::make_unique<FileSource>(path_);
  const struct stat& now = file->file().status;
  if (now.st_size != status_.st_size || modified_ns(now) != modified_ns(status_)) {
    throw Error(ErrorCode::io, "has changed since its images were listed");
  }
  return kind_ == Kind::compressed_tar ? unpacked_stream(std::move(file)) : std::move(file);
}

Archive::~Archive() {
  if (const std::unique_ptr<ByteSource> file{kept_file_}) {
    --kept_files;
  }
}

bool Archive::is_unchanged() const {
  const std::optional<struct stat> now = status_of(path_);
  return now && stamp_of(*now) == stamp_of(status_);
}

std::shared_ptr<ByteSource> Archive::shared_file() const {
  ByteSource* kept = kept_file_;
  if (kept == nullptr || !is_unchanged()) {
    std::unique_ptr<ByteSource> file = open_whole();
    // A look at the first few members keeps nothing open.
    if (kept != nullptr || ++openings_ < 3 || kept_files >= most_kept_files() ||
        !kept_file_.compare_exchange_strong(kept, file.get())) {
      return file;
    }
    ++kept_files;
    kept = file.release();
  }
  return {std::shared_ptr<void>(), kept};
}

void Archive::read(const Member& member, std::span<uint8_t> bytes) const {
  if (kind_ == Kind::zip) {
    read_zip_member(*shared_file(), member, bytes);
    return;
  }
  const std::scoped_lock lock(stream_mutex_);
  if (!stream_) {
    stream_ = open_whole();
  }
  if (member.offset != latest_offset_) {
    latest_offset_.reset();
    latest_.resize(bytes.size());
    if (stream_->read_at(member.offset, latest_) < bytes.size()) {
      throw Error(ErrorCode::bad_data, "is cut off");
    }
    latest_offset_ = member.offset;
  }
  std::ranges::copy(latest_, bytes.begin());
}

std::unique_ptr<ByteSource> Archive::open(const Member& member, std::string_view name,
                                          uint64_t stamp) const {
  using Packing = Member::Packing;
  try {
    if (member.packing == Packing::plain ||
        (member.packing == Packing::zip_stored && member.size > largest_packed_member)) {
      std::shared_ptr<ByteSource> whole = shared_file();
      const uint64_t offset = kind_ == Kind::zip ? zip_data_offset(*whole, member) : member.offset;
      return std::make_unique<MemberRange>(*this, std::move(whole), offset, member.size, stamp);
    }
    auto source = std::make_unique<BufferedSource>(member.size);
    source->set_version({modified_ns(status_), stamp});
    read(member, source->room());
    return source;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_data) {
      throw ArchiveError(shown_.native(), error);
    }
    throw ArchiveError(shown_.native(), {error.code(), fmt::format("{}, in the member {}",
                                                                   error.what(), printable(name))});
  }
}

void Archive::close_stream() const {
  const std::scoped_lock lock(stream_mutex_);
  stream_.reset();
  latest_offset_.reset();
  latest_ = std::vector<uint8_t>();
}

std::string clean_member_name(std::string_view name) {
  std::string clean;
  for (size_t slash = 0; slash != std::string_view::npos; name.remove_prefix(slash + 1)) {
    slash = name.find('/');
    if (const std::string_view part = name.substr(0, slash); !part.empty() && part != ".") {
      clean.append(clean.empty() ? "" : "/").append(part);
    }
  }
  return clean;
}

std::optional<std::pair<fs::path, std::string>> split_at_archive(const fs::path& path) {
  fs::path file = path;
  while (!status_of(file) && errno == ENOTDIR) {
    file = file.parent_path();
  }
  if (std::error_code ignored; file.native() == path.native() ||
                               !fs::is_regular_file(file, ignored) || !Archive::kind_of(file)) {
    return std::nullopt;
  }
  return std::pair(file, clean_member_name(path.lexically_relative(file).native()));
}

std::string read_file_in_archive(const fs::path& path, std::string_view encoding) {
  const auto [file, name] = split_at_archive(path).value_or(std::pair(path, std::string()));
  const Archive archive(file, file, Archive::kind_of(file).value_or(Archive::Kind::tar));
  std::optional<std::string> bytes;
  try {
    const std::unique_ptr<ByteSource> whole = archive.open_whole();
    const auto visit = [&, &wanted = name](const ListedMember& member) {
      if (member.kind != ListedMember::Kind::file || clean_member_name(member.name) != wanted) {
        return;
      }
      if (std::max<uint64_t>(member.size, member.place.packed_size) > largest_packed_member) {
        throw Error(ErrorCode::too_large, fmt::format("{} is over 256 MiB", printable(wanted)));
      }
      const std::span room(reinterpret_cast<uint8_t*>(bytes.emplace(member.size, '\0').data()),
                           member.size);
      archive.kind() == Archive::Kind::zip
          ? read_zip_member(*whole, member.place, room)
          : static_cast<void>(whole->read_at(member.place.offset, room));
    };
    archive.kind() == Archive::Kind::zip ? list_zip(*whole, visit, encoding)
                                         : list_tar(*whole, 0, whole->size(), visit);
  } catch (const Error& error) {
    throw ArchiveError(file.native(), error);
  }
  if (!bytes) {
    throw file_failure("read", path, ENOENT);
  }
  return *bytes;
}

}  // namespace calotype
