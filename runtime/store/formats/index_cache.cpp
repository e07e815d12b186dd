#include "runtime/store/formats/index_cache.h"

#include <unistd.h>

#include <cstring>

#include "runtime/base/files/hash.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

constexpr size_t least_cached_records = 1000;
constexpr std::array<char, 8> cache_magic = {'C', 'A', 'L', 'O', 'I', 'D', 'X', '\n'};

/// The rows' records follow, then the skipped files', the text, and the head as JSON.
struct CacheHeader {
  std::array<char, 8> magic = cache_magic;
  uint64_t version = index_cache_version;
  uint64_t index_hash = 0;
  uint64_t rows = 0;
  uint64_t skipped = 0;
  uint64_t text_size = 0;
  /// Of all that follows the header, and then of the members above.
  uint64_t checksum = 0;
};

template <typename Plain>
std::span<const uint8_t> plain_bytes(std::span<const Plain> values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
}

uint64_t finish_checksum(Hasher& hasher, const CacheHeader& header) {
  hasher.add(plain_bytes<CacheHeader>({&header, 1}).first(offsetof(CacheHeader, checksum)));
  return hasher.value();
}

/// Reads a piece at a time, so that none of a large file stays in memory.
Hasher hasher_after(ByteSource& file, uint64_t offset) {
  Hasher hasher;
  std::vector<uint8_t> piece(256 << 10);
  for (size_t count = 0; (count = file.read_at(offset, piece)) > 0; offset += count) {
    hasher.add(std::span(piece).first(count));
  }
  return hasher;
}

std::optional<Index> index_in_cache(const fs::path& path, ByteSource& index_file) {
  if (std::error_code ignored;
      !fs::is_regular_file(path, ignored) || access(path.c_str(), R_OK) != 0) {
    return std::nullopt;
  }
  FileSource file(path);
  CacheHeader header;
  if (file.read_at(0, {reinterpret_cast<uint8_t*>(&header), sizeof header}) < sizeof header ||
      header.magic != cache_magic || header.version != index_cache_version ||
      std::max({header.rows, header.skipped, header.text_size}) > file.size() ||
      header.index_hash != hasher_after(index_file, 0).value()) {
    return std::nullopt;
  }
  const uint64_t text_start = sizeof header + (header.rows + header.skipped) * sizeof(PackedRecord);
  Hasher hasher = hasher_after(file, sizeof header);
  const MappedFile mapped(path, file.file().descriptor);
  if (text_start + header.text_size > mapped.bytes().size() ||
      header.checksum != finish_checksum(hasher, header)) {
    return std::nullopt;
  }
  const auto* records =
      reinterpret_cast<const PackedRecord*>(mapped.bytes().data() + sizeof header);
  const std::string_view text = text_of(mapped.bytes()).substr(text_start);
  try {
    return Index{parse_json(text.substr(header.text_size)),
                 {mapped, {records, header.rows}, text},
                 {mapped, {records + header.rows, header.skipped}, text}};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

/// Or an empty file, or none.
bool is_cache(const fs::path& path) {
  std::array<uint8_t, cache_magic.size()> start{};
  const size_t count = id_of(path) ? FileSource(path).read_at(0, start) : 0;
  return std::memcmp(start.data(), cache_magic.data(), count) == 0;
}

void fill_cache(AtomicFile& file, uint64_t hash, const IndexDraft& draft) {
  CacheHeader header{.index_hash = hash};
  Hasher hasher;
  uint64_t size = sizeof header;
  std::string buffer;
  const auto flush = [&] {
    file.write_at(size, bytes_of(buffer));
    hasher.add(bytes_of(buffer));
    size += buffer.size();
    buffer.clear();
  };
  const auto for_each_record = [&](bool skipped, FunctionRef<void(const Record&)> add) {
    for (size_t k = 0; k < draft.count; ++k) {
      if (const Record record = draft.record_at(k); record.outcome.problem.empty() != skipped) {
        add(record);
      }
      if (buffer.size() >= 64 << 10) {
        flush();
      }
    }
  };
  for (const bool skipped : {false, true}) {
    for_each_record(skipped, [&](const Record& record) {
      std::string text;
      const PackedRecord packed = pack_record(record, text, header.text_size);
      buffer += text_of(plain_bytes<PackedRecord>({&packed, 1}));
      header.text_size += text.size();
      ++(skipped ? header.skipped : header.rows);
    });
  }
  for (const bool skipped : {false, true}) {
    for_each_record(skipped, [&](const Record& record) { pack_record(record, buffer); });
  }
  buffer += dump_json(draft.head);
  flush();
  header.checksum = finish_checksum(hasher, header);
  file.write_at(0, plain_bytes<CacheHeader>({&header, 1}));
}

}  // namespace

fs::path cache_path(const fs::path& index) {
  return fs::path(index).replace_extension(".cache");
}

Index read_cached_index(const fs::path& path, ByteSource& file, bool may_write) {
  if (std::optional<Index> cached = index_in_cache(cache_path(path), file)) {
    return std::move(*cached);
  }
  Index index = parse_index(file);
  const size_t rows = index.rows.size();
  const size_t count = rows + index.skipped.size();
  if (!may_write || !index.is_untouched || count < least_cached_records) {
    return index;
  }
  const auto record_at = [&](size_t k) {
    return k < rows ? index.rows[k] : index.skipped[k - rows];
  };
  write_index_cache(path, hasher_after(file, 0).value(), {index.head, count, record_at});
  // The mapped copy frees the memory.
  return index_in_cache(cache_path(path), file).value_or(std::move(index));
}

void write_index_cache(const fs::path& index, uint64_t hash, const IndexDraft& draft) {
  const fs::path path = cache_path(index);
  try {
    if (!is_cache(path)) {
      return;
    }
    if (draft.count < least_cached_records) {
      unlink(path.c_str());
      return;
    }
    AtomicFile file(path);
    file.take_permissions_of(index);
    fill_cache(file, hash, draft);
    file.commit();
  } catch (const Error&) {
    // The index alone is enough, only slower.
    return;
  }
}

}  // namespace calotype
