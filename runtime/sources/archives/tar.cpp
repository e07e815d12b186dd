#include "runtime/sources/archives/tar.h"

#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>
#include <clocale>

#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/sources/archives/libarchive_reader.h"

namespace calotype {
namespace {

constexpr uint64_t tar_block = 512;

/// In a UTF-8 locale libarchive recodes names, and the command and Python would get different ones.
class PlainLocale {
 public:
  PlainLocale() {
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    outer_ = uselocale(plain);
  }
  ~PlainLocale() { uselocale(outer_); }
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;

 private:
  locale_t outer_;
};

ListedMember member_of(archive_entry* entry, uint64_t offset) {
  using Kind = ListedMember::Kind;
  const auto text = [](const char* name) { return std::string_view(name == nullptr ? "" : name); };
  ListedMember member{.name = text(archive_entry_pathname(entry))};
  if (const char* target = archive_entry_hardlink(entry)) {
    member.kind = Kind::hard_link;
    member.target = target;
  } else if (archive_entry_filetype(entry) == AE_IFLNK) {
    member.kind = Kind::symbolic_link;
    member.target = text(archive_entry_symlink(entry));
  } else if (archive_entry_filetype(entry) != AE_IFREG) {
    member.kind = archive_entry_filetype(entry) == AE_IFDIR ? Kind::folder : Kind::other;
  } else {
    member.size = std::max<int64_t>(archive_entry_size(entry), 0);
    member.place = {offset, static_cast<uint32_t>(member.size)};
    member.problem = archive_entry_sparse_count(entry) > 0 ? "is stored as a sparse file" : "";
  }
  return member;
}

class TarLister {
 public:
  TarLister(ByteSource& source, uint64_t begin, uint64_t end)
      : source_(source), begin_(begin), end_(end), reader_(source, begin, end, 4096) {}

  void list(MemberVisitor visit) {
    const PlainLocale plain;
    archive_read_support_format_tar(reader_.get());
    int status = reader_.open();
    uint64_t next_header = begin_;
    while (status == ARCHIVE_OK) {
      stop_if_interrupted();
      archive_entry* entry = nullptr;
      status = archive_read_next_header(reader_.get(), &entry);
      // A warning is about a name that cannot be recoded, which then stays as it is.
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
        break;
      }
      const ListedMember member = member_of(entry, position());
      latest_name_ = member.name.substr(0, longest_member_name);
      if (member.problem.empty() && member.size > end_ - position()) {
        throw cut_off(
            fmt::format("at byte {}, inside", readable_number(static_cast<int64_t>(end_))));
      }
      visit(member);
      status = archive_read_data_skip(reader_.get());
      next_header = position();
    }
    if (status != ARCHIVE_EOF) {
      const std::string cause = reader_.cause();
      throw reader_.hit_end() ? cut_off("after") : damaged(next_header, cause);
    }
    check_end(next_header);
  }

 private:
  [[nodiscard]] uint64_t position() const {
    return begin_ + archive_filter_bytes(reader_.get(), 0);
  }

  /// libarchive stops without a word where the file ends between two members, and at any block of
  /// zeros. An unfinished download has both.
  void check_end(uint64_t first) const {
    // Writers fill up the last record, which is rarely over 10 kB.
    constexpr uint64_t most_padding = (4 << 20) + 2 * tar_block;
    std::vector<uint8_t> bytes(64 << 10);
    uint64_t at = first;
    while (const size_t count = source_.read_at(
               at, std::span(bytes).first(std::min<uint64_t>(bytes.size(), end_ - at)))) {
      const size_t zeros = text_of(bytes).substr(0, count).find_first_not_of('\0');
      if (zeros != std::string_view::npos) {
        throw damaged(first, "the archive seems to end there, but more data follows");
      }
      at += count;
      if (at - first > most_padding) {
        throw damaged(first, "the rest is zeros, as in an unfinished download");
      }
    }
    if (at - first < tar_block) {
      throw cut_off(fmt::format("at byte {}, after", readable_number(static_cast<int64_t>(at))));
    }
  }

  [[nodiscard]] Error cut_off(std::string_view where) const {
    return {ErrorCode::bad_data,
            latest_name_.empty()
                ? "is cut off before its first member"
                : fmt::format("is cut off {} the member {}", where, printable(latest_name_))};
  }

  [[nodiscard]] Error damaged(uint64_t place, std::string_view cause) const {
    return {ErrorCode::bad_data, fmt::format("is damaged at byte {}{}{} ({})",
                                             readable_number(static_cast<int64_t>(place)),
                                             latest_name_.empty() ? "" : ", after the member ",
                                             printable(latest_name_), cause)};
  }

  ByteSource& source_;
  uint64_t begin_;
  uint64_t end_;
  LibarchiveReader reader_;
  std::string latest_name_;
};

}  // namespace

bool is_tar(std::span<const uint8_t> head) {
  constexpr size_t magic_at = 257;
  return head.size() > magic_at && text_of(head).substr(magic_at).starts_with("ustar");
}

void list_tar(ByteSource& source, uint64_t begin, uint64_t end, MemberVisitor visit) {
  TarLister(source, begin, end).list(visit);
}

}  // namespace calotype
