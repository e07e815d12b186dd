#include "runtime/sources/archives/unpacked_stream.h"

#include <fmt/core.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>

#include <algorithm>
#include <array>
#include <new>
#include <optional>

#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/sources/archives/libarchive_reader.h"

namespace calotype {
namespace {

constexpr size_t stream_block = 256 << 10;
constexpr std::string_view gzip_magic = "\x1f\x8b\x08";
constexpr std::string_view xz_magic = "\xfd\x37zXZ";

Error broken_stream(bool is_cut_off, uint64_t place, std::string_view cause) {
  const std::string byte = readable_number(static_cast<int64_t>(place));
  return {ErrorCode::bad_data, is_cut_off
                                   ? fmt::format("is cut off at byte {}", byte)
                                   : fmt::format("is damaged before byte {} ({})", byte, cause)};
}

class Unpacker {
 public:
  Unpacker() = default;
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  virtual ~Unpacker() = default;
  /// Fills fewer than all only at the end.
  virtual size_t read(std::span<uint8_t> bytes) = 0;
};

/// libarchive does not check gzip's checksum, so damaged pixels would pass.
class GzipUnpacker final : public Unpacker {
 public:
  explicit GzipUnpacker(ByteSource& packed) : packed_(packed), input_(stream_block) {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  size_t read(std::span<uint8_t> bytes) override {
    state_.next_out = bytes.data();
    state_.avail_out = static_cast<uint32_t>(bytes.size());
    while (state_.avail_out > 0 && (state_.block_state != ISAL_BLOCK_FINISH || start_next_part())) {
      const bool has_input = refill();
      const uint32_t room = state_.avail_out;
      if (const int status = isal_inflate(&state_); status != ISAL_DECOMP_OK) {
        throw broken_stream(false, offset_ - state_.avail_in,
                            status == ISAL_INCORRECT_CHECKSUM ? "wrong checksum" : "bad gzip data");
      }
      if (!has_input && state_.avail_out == room && state_.block_state != ISAL_BLOCK_FINISH) {
        throw broken_stream(true, offset_, "");
      }
    }
    return bytes.size() - state_.avail_out;
  }

 private:
  bool refill() {
    if (state_.avail_in == 0) {
      state_.next_in = input_.data();
      state_.avail_in = static_cast<uint32_t>(packed_.read_at(offset_, input_));
      offset_ += state_.avail_in;
    }
    return state_.avail_in > 0;
  }

  /// A file may be several gzip files end to end, and then zeros.
  bool start_next_part() {
    for (; refill() && *state_.next_in == 0; --state_.avail_in) {
      ++state_.next_in;
    }
    if (state_.avail_in == 0) {
      return false;
    }
    isal_inflate_reset(&state_);
    state_.crc_flag = ISAL_GZIP;
    return true;
  }

  ByteSource& packed_;
  std::vector<uint8_t> input_;
  uint64_t offset_ = 0;
  inflate_state state_{};
};

/// libarchive sets no limit on the dictionary, which each block chooses anew.
class XzUnpacker final : public Unpacker {
 public:
  explicit XzUnpacker(ByteSource& packed) : packed_(packed), input_(stream_block) {
    constexpr uint64_t other_memory = 1 << 20;
    if (lzma_stream_decoder(&state_, largest_dictionary + other_memory, LZMA_CONCATENATED) !=
        LZMA_OK) {
      throw std::bad_alloc();
    }
  }
  ~XzUnpacker() override { lzma_end(&state_); }

  size_t read(std::span<uint8_t> bytes) override {
    state_.next_out = bytes.data();
    state_.avail_out = bytes.size();
    while (state_.avail_out > 0 && status_ == LZMA_OK) {
      if (state_.avail_in == 0) {
        state_.next_in = input_.data();
        state_.avail_in = packed_.read_at(state_.total_in, input_);
      }
      status_ = lzma_code(&state_, state_.avail_in == 0 ? LZMA_FINISH : LZMA_RUN);
    }
    if (status_ == LZMA_MEM_ERROR) {
      throw std::bad_alloc();
    }
    if (status_ == LZMA_MEMLIMIT_ERROR) {
      throw Error(
          ErrorCode::bad_data,
          fmt::format("must be unpacked first: its xz dictionary is over the limit of {} MiB",
                      largest_dictionary >> 20));
    }
    if (status_ != LZMA_OK && status_ != LZMA_STREAM_END) {
      throw broken_stream(status_ == LZMA_BUF_ERROR, state_.total_in, "bad xz data");
    }
    return bytes.size() - state_.avail_out;
  }

 private:
  ByteSource& packed_;
  std::vector<uint8_t> input_;
  lzma_stream state_{};
  lzma_ret status_ = LZMA_OK;
};

class LibraryUnpacker final : public Unpacker {
 public:
  explicit LibraryUnpacker(ByteSource& packed)
      : reader_(packed, 0, packed.size(), stream_block), size_(packed.size()) {
    archive_entry* entry = nullptr;
    // Without one of these libraries libarchive would run a program instead, and says so.
    const bool is_open =
        std::ranges::all_of(
            std::array{archive_read_support_filter_bzip2, archive_read_support_filter_zstd,
                       archive_read_support_filter_lz4, archive_read_support_format_raw},
            [&](auto support) { return support(reader_.get()) == ARCHIVE_OK; }) &&
        reader_.open() == ARCHIVE_OK &&
        archive_read_next_header(reader_.get(), &entry) == ARCHIVE_OK;
    if (!is_open) {
      throw failure();
    }
  }

  size_t read(std::span<uint8_t> bytes) override {
    const int64_t count = reader_.read(bytes);
    if (count < 0) {
      throw failure();
    }
    return count;
  }

 private:
  [[nodiscard]] Error failure() const {
    const bool is_cut_off = reader_.hit_end();
    const int64_t place = std::max<int64_t>(archive_filter_bytes(reader_.get(), -1), 0);
    return broken_stream(is_cut_off, is_cut_off ? size_ : place, reader_.cause());
  }

  LibarchiveReader reader_;
  uint64_t size_;
};

class UnpackedStream final : public ByteSource {
 public:
  explicit UnpackedStream(std::unique_ptr<ByteSource> packed) : packed_(std::move(packed)) {}

  [[nodiscard]] uint64_t size() const override { return INT64_MAX; }

  size_t read_at(uint64_t offset, std::span<uint8_t> bytes) override {
    if (!unpacker_ || offset < start_) {
      restart();
    }
    size_t done = 0;
    while (done < bytes.size()) {
      const uint64_t at = offset + done - start_;
      if (at >= previous_.size() + current_.size()) {
        if (!advance()) {
          break;
        }
        continue;
      }
      const auto rest = at < previous_.size() ? std::span(previous_).subspan(at)
                                              : std::span(current_).subspan(at - previous_.size());
      const size_t count = std::min(rest.size(), bytes.size() - done);
      std::copy_n(rest.data(), count, &bytes[done]);
      done += count;
    }
    return done;
  }

 private:
  void restart() {
    std::array<uint8_t, xz_magic.size()> head{};
    packed_->read_at(0, head);
    if (text_of(head).starts_with(gzip_magic)) {
      unpacker_ = std::make_unique<GzipUnpacker>(*packed_);
    } else if (text_of(head) == xz_magic) {
      unpacker_ = std::make_unique<XzUnpacker>(*packed_);
    } else {
      unpacker_ = std::make_unique<LibraryUnpacker>(*packed_);
    }
    start_ = 0;
    previous_.clear();
    current_.clear();
    is_at_end_ = false;
  }

  bool advance() {
    if (is_at_end_) {
      return false;
    }
    stop_if_interrupted();
    start_ += previous_.size();
    previous_.swap(current_);
    current_.resize(stream_block);
    try {
      current_.resize(unpacker_->read(current_));
    } catch (...) {
      unpacker_.reset();
      throw;
    }
    is_at_end_ = current_.size() < stream_block;
    return true;
  }

  std::unique_ptr<ByteSource> packed_;
  std::unique_ptr<Unpacker> unpacker_;
  /// The latest two blocks, and where the first of them starts.
  std::vector<uint8_t> previous_;
  std::vector<uint8_t> current_;
  uint64_t start_ = 0;
  bool is_at_end_ = false;
};

}  // namespace

bool is_compressed(std::span<const uint8_t> head) {
  constexpr auto magics = std::to_array<std::string_view>(
      {gzip_magic, "BZh", xz_magic, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18", "\x04\x22\x4d\x18"});
  return std::ranges::any_of(magics, [&](auto magic) { return text_of(head).starts_with(magic); });
}

std::unique_ptr<ByteSource> unpacked_stream(std::unique_ptr<ByteSource> packed) {
  return std::make_unique<UnpackedStream>(std::move(packed));
}

}  // namespace calotype
