#include "runtime/sources/archives/zip.h"

#include <fmt/core.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>

#include "calotype/core/image.h"
#include "runtime/base/files/byte_reader.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/image_buffer.h"
#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/sources/archives/deflate64.h"
#include "runtime/sources/archives/libarchive_reader.h"
#include "runtime/sources/archives/unpacked_stream.h"

namespace calotype {
namespace {

using Packing = Member::Packing;

constexpr std::string_view local_mark = "PK\3\4";
constexpr std::string_view entry_mark = "PK\1\2";
constexpr std::string_view end_mark = "PK\5\6";
constexpr std::string_view long_end_mark = "PK\6\6";
constexpr std::string_view locator_mark = "PK\6\7";
constexpr size_t local_size = 30;
constexpr size_t entry_size = 46;
constexpr size_t end_size = 22;
constexpr size_t long_end_size = 56;
constexpr size_t locator_size = 20;

/// Little-endian. Bytes past the end of `record` count as zeros.
uint64_t field_at(std::string_view record, size_t offset, size_t size) {
  const std::string_view bytes = record.substr(std::min(offset, record.size()), size);
  uint64_t number = 0;
  for (size_t k = 0; k < bytes.size(); ++k) {
    number |= uint64_t{static_cast<uint8_t>(bytes[k])} << (8 * k);
  }
  return number;
}

std::span<uint8_t> writable(std::string& text) {
  return {reinterpret_cast<uint8_t*>(text.data()), text.size()};
}

std::string text_at(ByteSource& source, uint64_t offset, size_t size) {
  std::string text(bytes_inside(source, offset, size), '\0');
  text.resize(source.read_at(offset, writable(text)));
  return text;
}

Error damaged_zip(uint64_t place, std::string_view cause) {
  return {ErrorCode::bad_data, fmt::format("is damaged at byte {} ({})",
                                           readable_number(static_cast<int64_t>(place)), cause)};
}

uint32_t crc_of(std::span<const uint8_t> bytes) {
  return crc32_gzip_refl(0, bytes.data(), bytes.size());
}

struct Directory {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t count = 0;
  /// Some writers let a 16-bit count wrap round.
  uint64_t count_mask = UINT16_MAX;
  /// Bytes before the zip that its own offsets leave out.
  uint64_t shift = 0;
};

/// Whether the bytes before `start` belong to another zip, of which the rest is then a member.
bool is_inside_zip(ByteSource& source, uint64_t start) {
  const uint64_t reach = std::min<uint64_t>(start, local_size + size_t{2} * UINT16_MAX);
  const std::string before = text_at(source, start - reach, reach);
  for (size_t at = 0; (at = before.find(local_mark, at)) != std::string::npos; ++at) {
    if (at + local_size + field_at(before, at + 26, 2) + field_at(before, at + 28, 2) == reach) {
      return true;
    }
  }
  return text_at(source, 0, local_mark.size()) == local_mark;
}

Directory find_directory(ByteSource& source) {
  const uint64_t tail_at = source.size() - std::min<uint64_t>(source.size(), end_size + UINT16_MAX);
  const std::string tail = text_at(source, tail_at, end_size + UINT16_MAX);
  const size_t at =
      tail.size() < end_size ? std::string::npos : tail.rfind(end_mark, tail.size() - end_size);
  if (at == std::string::npos) {
    throw Error(ErrorCode::bad_data,
                fmt::format("is cut off at byte {}, before the zip's directory",
                            readable_number(static_cast<int64_t>(source.size()))));
  }
  const std::string_view end = std::string_view(tail).substr(at);
  uint64_t end_at = tail_at + at;
  uint64_t disk = field_at(end, 4, 2);
  Directory directory{field_at(end, 16, 4), field_at(end, 12, 4), field_at(end, 10, 2)};
  if (const std::string locator = text_at(source, end_at - locator_size, locator_size);
      locator.starts_with(locator_mark)) {
    // The locator's offset may leave out bytes before the zip.
    end_at -= locator_size + long_end_size;
    if (text_at(source, end_at, long_end_mark.size()) != long_end_mark) {
      end_at = field_at(locator, 8, 8);
    }
    const std::string long_end = text_at(source, end_at, long_end_size);
    if (!long_end.starts_with(long_end_mark)) {
      throw damaged_zip(tail_at + at, "its Zip64 record is missing");
    }
    disk = field_at(long_end, 16, 4);
    directory = {field_at(long_end, 48, 8), field_at(long_end, 40, 8), field_at(long_end, 32, 8),
                 UINT64_MAX};
  }
  if (disk != 0) {
    throw Error(ErrorCode::bad_data, "is one part of a split zip; join the parts with `zip -s 0`");
  }
  const bool fits = directory.offset <= end_at && directory.size <= end_at - directory.offset;
  directory.shift = fits ? end_at - directory.offset - directory.size : 0;
  directory.offset += directory.shift;
  // A file that is cut off inside a stored zip would otherwise pass for that zip.
  if (!fits || (directory.shift > 0 && is_inside_zip(source, directory.shift))) {
    throw damaged_zip(end_at,
                      "the zip's directory is not where its last record says; the file may "
                      "be cut off, or over 4 GiB without Zip64");
  }
  return directory;
}

/// The body of the extra field with this id, or nothing.
std::string_view extra_field(std::string_view extras, uint64_t id) {
  while (extras.size() >= 4) {
    const std::string_view body = extras.substr(4, field_at(extras, 2, 2));
    if (field_at(extras, 0, 2) == id) {
      return body;
    }
    extras.remove_prefix(4 + body.size());
  }
  return {};
}

/// Macs write UTF-8 without saying so. Windows writes its own code page, and some tools
/// backslashes.
std::string name_in(std::string_view stored, std::string_view extras, bool is_from_unix,
                    std::string_view encoding) {
  const std::string_view unicode = extra_field(extras, 0x7075);
  std::string name(unicode.size() > 5 && field_at(unicode, 1, 4) == crc_of(bytes_of(stored))
                       ? unicode.substr(5)
                       : stored);
  if (!is_utf8(name) && !encoding.empty()) {
    try {
      name = decode_user_text(name, encoding);
    } catch (const Error& error) {
      throw error.about(name);
    }
  }
  // In a Japanese name, that byte may be half of a character.
  if (!is_utf8(name) && name.find('\\') != std::string::npos &&
      name.find('/') == std::string::npos) {
    detail::refuse(not_unicode(printable(name)));
  }
  if (is_utf8(name) && (!is_from_unix || name.find('/') == std::string::npos)) {
    std::ranges::replace(name, '\\', '/');
  }
  return name;
}

void visit_entry(std::string_view entry, std::string_view stored_name, std::string_view extras,
                 const Directory& directory, MemberVisitor visit, std::string_view encoding) {
  std::string_view long_fields = extra_field(extras, 1);
  const auto maybe_long = [&](size_t offset) {
    const uint64_t value = field_at(entry, offset, 4);
    if (value != UINT32_MAX || long_fields.size() < 8) {
      return value;
    }
    return field_at(std::exchange(long_fields, long_fields.substr(8)), 0, 8);
  };
  const uint64_t size = maybe_long(24);
  const uint64_t packed_size = maybe_long(20);
  const uint64_t offset = maybe_long(42);
  const bool is_from_unix = field_at(entry, 5, 1) == 3;
  const std::string name = name_in(stored_name, extras, is_from_unix, encoding);
  if (const uint64_t end = directory.offset - directory.shift;
      offset > end || packed_size > end - offset) {
    throw damaged_zip(directory.offset,
                      fmt::format("the member {} lies outside the zip", printable(name)));
  }
  if ((field_at(entry, 8, 2) & 1) != 0) {
    throw Error(ErrorCode::bad_data, "needs a password; unpack it first");
  }
  const uint64_t method = field_at(entry, 10, 2);
  ListedMember member{.name = name, .size = size};
  member.place = {directory.shift + offset, static_cast<uint32_t>(size),
                  static_cast<uint32_t>(std::min<uint64_t>(packed_size, UINT32_MAX)),
                  static_cast<uint32_t>(field_at(entry, 16, 4)), Packing::zip_other};
  if (method == 0 || method == 8) {
    member.place.packing = method == 0 ? Packing::zip_stored : Packing::zip_deflated;
  } else if (method == 9) {
    member.place.packing = Packing::zip_deflated64;
  }
  if (name.ends_with('/')) {
    member.kind = ListedMember::Kind::folder;
  } else if (is_from_unix && S_ISLNK(field_at(entry, 40, 2))) {
    member.kind = ListedMember::Kind::symbolic_link;
  }
  visit(member);
}

/// liblzma reserves whatever dictionary a member asks for, up to 4 GiB.
void check_lzma_dictionary(ByteSource& packed, const Member& member) {
  if (field_at(text_at(packed, 0, 9), 5, 4) >
      std::max(largest_dictionary, uint64_t{2} * member.size)) {
    throw damaged_zip(member.offset, "its LZMA dictionary is far larger than the member");
  }
}

/// Returns how many bytes it filled.
size_t unpack_rare_method(ByteSource& source, const Member& member, std::span<uint8_t> bytes) {
  constexpr uint64_t lzma = 14;
  constexpr uint64_t xz = 95;
  const uint64_t offset = zip_data_offset(source, member);
  auto packed = std::make_unique<RangeSource>(source, offset, member.packed_size);
  if (member.packing == Packing::zip_deflated64) {
    return inflate64(*packed, bytes);
  }
  // libarchive goes by the member's own header, whatever the directory says.
  const uint64_t method = field_at(text_at(source, member.offset, local_size), 8, 2);
  if (method == xz) {
    return unpacked_stream(std::move(packed))->read_at(0, bytes);
  }
  if (method == lzma) {
    RangeSource rest(source, offset, source.size() - offset);
    check_lzma_dictionary(rest, member);
  }
  LibarchiveReader reader(source, member.offset, source.size(), 64 << 10);
  archive_read_support_format_zip_streamable(reader.get());
  archive_entry* entry = nullptr;
  const bool is_open =
      reader.open() == ARCHIVE_OK && archive_read_next_header(reader.get(), &entry) >= ARCHIVE_WARN;
  const int64_t count = is_open ? reader.read(bytes) : -1;
  if (count < 0) {
    throw damaged_zip(member.offset, reader.cause());
  }
  return count;
}

bool inflate_whole(ByteSource& source, const Member& member, std::span<uint8_t> bytes) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) {
    throw std::bad_alloc();
  }
  ImageBuffer buffer;
  const std::span<uint8_t> packed(buffer.reserve(member.packed_size), member.packed_size);
  const size_t count = source.read_at(zip_data_offset(source, member), packed);
  return libdeflate_deflate_decompress(inflater.get(), packed.data(), count, bytes.data(),
                                       bytes.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

bool is_zip(std::span<const uint8_t> head) {
  return text_of(head).starts_with(local_mark) || text_of(head).starts_with(end_mark);
}

bool ends_as_zip(ByteSource& source) {
  try {
    return text_at(source, find_directory(source).offset, entry_mark.size()) == entry_mark;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_data) {
      throw;
    }
    return false;
  }
}

void list_zip(ByteSource& source, MemberVisitor visit, std::string_view encoding) {
  const Directory directory = find_directory(source);
  RangeSource range(source, directory.offset, directory.size);
  ByteReader reader(range, 64 << 10);
  std::string entry(entry_size, '\0');
  std::string rest;
  uint64_t count = 0;
  for (uint64_t at = 0; at < directory.size; at += entry.size() + rest.size(), ++count) {
    stop_if_interrupted();
    const bool has_entry =
        reader.read(writable(entry)) == entry_size && entry.starts_with(entry_mark);
    const size_t name_size = field_at(entry, 28, 2);
    const size_t extras_size = field_at(entry, 30, 2);
    rest.resize(name_size + extras_size + field_at(entry, 32, 2));
    if (!has_entry || reader.read(writable(rest)) < rest.size()) {
      reader.check();
      throw damaged_zip(directory.offset + at, "in the zip's directory");
    }
    const std::string_view parts = rest;
    visit_entry(entry, parts.substr(0, name_size), parts.substr(name_size, extras_size), directory,
                visit, encoding);
  }
  if ((count & directory.count_mask) != directory.count && directory.count != UINT16_MAX) {
    throw damaged_zip(directory.offset, fmt::format("the zip's directory lists {} of {} members",
                                                    count, directory.count));
  }
}

uint64_t zip_data_offset(ByteSource& source, const Member& member) {
  const std::string header = text_at(source, member.offset, local_size);
  if (header.size() < local_size || !header.starts_with(local_mark)) {
    throw damaged_zip(member.offset, "no member starts there");
  }
  return member.offset + local_size + field_at(header, 26, 2) + field_at(header, 28, 2);
}

void read_zip_member(ByteSource& source, const Member& member, std::span<uint8_t> bytes) {
  bool is_whole = false;
  if (member.packing == Packing::zip_stored) {
    is_whole = source.read_at(zip_data_offset(source, member), bytes) == bytes.size();
  } else if (member.packing == Packing::zip_deflated) {
    is_whole = bytes.empty() || inflate_whole(source, member, bytes);
  } else {
    is_whole = unpack_rare_method(source, member, bytes) == bytes.size();
  }
  if (!is_whole || crc_of(bytes) != member.crc) {
    throw damaged_zip(member.offset, is_whole ? "wrong checksum" : "cannot be unpacked");
  }
}

size_t read_zip_head(ByteSource& source, const Member& member, std::span<uint8_t> bytes) {
  bytes = bytes.first(std::min<size_t>(bytes.size(), member.size));
  if (member.packing == Packing::zip_other || member.packing == Packing::zip_deflated64) {
    return unpack_rare_method(source, member, bytes);
  }
  const uint64_t offset = zip_data_offset(source, member);
  if (member.packing == Packing::zip_stored) {
    return source.read_at(offset, bytes);
  }
  // Enough for the longest table of codes, and then these bytes.
  std::string packed = text_at(source, offset, std::min<size_t>(member.packed_size, 1024));
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->next_in = writable(packed).data();
  state->avail_in = static_cast<uint32_t>(packed.size());
  state->next_out = bytes.data();
  state->avail_out = static_cast<uint32_t>(bytes.size());
  isal_inflate(state.get());
  return bytes.size() - state->avail_out;
}

}  // namespace calotype
