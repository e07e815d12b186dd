#include "runtime/store/formats/store.h"

#include <atomic>
#include <cerrno>

#include "calotype/core/thread_pool.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/interruption.h"
#include "runtime/base/parallel.h"

namespace calotype {

bool Store::read(size_t row, std::span<uint8_t> bytes) const {
  const bool is_whole = read_at(file, data_offset + row * bytes.size(), bytes) == bytes.size();
  if (!is_whole && errno != 0) {
    throw system_failure("cannot read the stored rows", errno);
  }
  return is_whole;
}

void Store::for_each_row(size_t rows, size_t row_bytes,
                         FunctionRef<void(size_t, std::span<const uint8_t>)> use) const {
  std::vector<std::vector<uint8_t>> buffers(threads());
  parallel_for(rows, static_cast<int>(buffers.size()), [&](size_t row, int slot) {
    std::vector<uint8_t>& bytes = buffers[slot];
    stop_if_interrupted();
    bytes.resize(row_bytes);
    use(row, std::span(bytes).first(read(row, bytes) ? row_bytes : 0));
  });
}

std::vector<uint64_t> Store::hash_rows(size_t rows, size_t row_bytes) const {
  std::vector<uint64_t> hashes(rows);
  for_each_row(rows, row_bytes, [&](size_t row, std::span<const uint8_t> bytes) {
    hashes[row] = bytes.empty() ? 0 : hash_of(bytes);
  });
  return hashes;
}

size_t Store::changed_rows(size_t row_bytes) const {
  std::atomic<size_t> changed = 0;
  for_each_row(index.rows.size(), row_bytes, [&](size_t row, std::span<const uint8_t> bytes) {
    changed += !bytes.empty() && index.rows.outcome(row).row_hash == hash_of(bytes) ? 0 : 1;
  });
  return changed;
}

}  // namespace calotype
