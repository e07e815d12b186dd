#include "runtime/array_files/wav.h"

#include <fmt/core.h>
#include <sndfile.h>

#include <bit>
#include <cstdio>
#include <exception>
#include <utility>

#include "runtime/array_files/wav_layout.h"
#include "runtime/core/text.h"
#include "runtime/io/atomic_file.h"

namespace calotype {
// Named, because the classes' state holds these types.
// NOLINTBEGIN(misc-use-internal-linkage)
namespace wav {

struct SampleFormat {
  int subtype;
  std::string_view name;
  int stored_bytes;
  DType dtype;
};

constexpr auto sample_formats = std::to_array<SampleFormat>({
    {SF_FORMAT_PCM_U8, "8-bit PCM", 1, DType::i16},
    {SF_FORMAT_PCM_16, "16-bit PCM", 2, DType::i16},
    {SF_FORMAT_PCM_24, "24-bit PCM", 3, DType::i32},
    {SF_FORMAT_PCM_32, "32-bit PCM", 4, DType::i32},
    {SF_FORMAT_FLOAT, "32-bit float", 4, DType::f32},
    {SF_FORMAT_DOUBLE, "64-bit float", 8, DType::f64},
    {SF_FORMAT_ULAW, "mu-law", 1, DType::i16},
    {SF_FORMAT_ALAW, "A-law", 1, DType::i16},
});

const SampleFormat& sample_format_of(const SF_INFO& info) {
  const int subtype = info.format & SF_FORMAT_SUBMASK;
  const auto* found = std::ranges::find(sample_formats, subtype, &SampleFormat::subtype);
  if (found == sample_formats.end()) {
    SF_FORMAT_INFO codec{subtype, "an unknown codec", nullptr};
    sf_command(nullptr, SFC_GET_FORMAT_INFO, &codec, sizeof(codec));
    throw Error(ErrorCode::bad_data, fmt::format("compressed with {}; convert it to PCM",
                                                 codec.name == nullptr ? "a codec" : codec.name));
  }
  return *found;
}

struct CloseSound {
  void operator()(SNDFILE* sound) const { sf_close(sound); }
};
using Sound = std::unique_ptr<SNDFILE, CloseSound>;

/// What libsndfile takes for a file. It keeps the errors that libsndfile would only half report.
class VirtualFile {
 public:
  VirtualFile() = default;
  VirtualFile(const VirtualFile&) = delete;
  VirtualFile& operator=(const VirtualFile&) = delete;
  virtual ~VirtualFile() = default;

  Sound open(int mode, SF_INFO& info) {
    return Sound(sf_open_virtual(&callbacks_, mode, &info, this));
  }

  void check() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

  sf_count_t position = 0;
  sf_count_t length = 0;

 private:
  /// Reads or writes at `position`, and returns how many bytes.
  virtual size_t transfer(std::span<uint8_t> bytes) = 0;

  static VirtualFile& of(void* self) { return *static_cast<VirtualFile*>(self); }

  static sf_count_t on_seek(sf_count_t offset, int whence, void* self) {
    VirtualFile& file = of(self);
    if (whence != SEEK_SET) {
      offset += whence == SEEK_CUR ? file.position : file.length;
    }
    return file.position = offset;
  }

  template <typename Data>
  static sf_count_t on_transfer(Data* data, sf_count_t count, void* self) noexcept {
    VirtualFile& file = of(self);
    void* bytes = const_cast<void*>(data);
    try {
      count = static_cast<sf_count_t>(
          file.transfer({static_cast<uint8_t*>(bytes), static_cast<size_t>(count)}));
    } catch (...) {
      file.failure_ = std::current_exception();
      return 0;
    }
    file.position += count;
    return count;
  }

  SF_VIRTUAL_IO callbacks_{[](void* self) { return of(self).length; }, on_seek, on_transfer<void>,
                           on_transfer<const void>, [](void* self) { return of(self).position; }};
  std::exception_ptr failure_;
};

class Source : public VirtualFile {
 public:
  explicit Source(const MappedFile& file) : file_(file), layout_(read_wav_layout(file.bytes())) {
    length = static_cast<sf_count_t>(layout_.header.size() + layout_.data_size);
  }

  [[nodiscard]] const WavLayout& layout() const { return layout_; }

 private:
  size_t transfer(std::span<uint8_t> bytes) override {
    const size_t start = std::clamp<sf_count_t>(position, 0, length);
    const size_t header_size = layout_.header.size();
    const size_t from_header = layout_.header.copy(reinterpret_cast<char*>(bytes.data()),
                                                   bytes.size(), std::min(start, header_size));
    const size_t done = std::max(start, header_size) - header_size;
    const auto samples = file_.bytes().subspan(
        layout_.data_offset + done, std::min(bytes.size() - from_header, layout_.data_size - done));
    std::ranges::copy(samples, bytes.subspan(from_header).begin());
    if (constexpr size_t held = 1 << 20; done > released_ + held) {
      file_.release(file_.bytes().subspan(layout_.data_offset + released_, done - released_));
      released_ = done;
    }
    return from_header + samples.size();
  }

  MappedFile file_;
  WavLayout layout_;
  size_t released_ = 0;
};

class Sink : public VirtualFile {
 public:
  explicit Sink(const std::filesystem::path& path) : file(path) {}

  AtomicFile file;
  /// For an extensible header. libsndfile would replace an empty or partial one by its own.
  std::optional<uint32_t> channel_mask;

 private:
  size_t transfer(std::span<uint8_t> bytes) override {
    file.write_at(position, bytes);
    if (position == 0 && channel_mask) {
      constexpr size_t mask_offset = 28;
      using namespace std::string_view_literals;
      if (const size_t at = text_of(bytes).find("fmt \x28\0\0\0\xfe\xff"sv);
          at != std::string_view::npos) {
        static_assert(std::endian::native == std::endian::little);
        file.write_at(at + mask_offset, std::bit_cast<std::array<uint8_t, 4>>(*channel_mask));
      }
    }
    length = std::max<sf_count_t>(length, position + std::ssize(bytes));
    return bytes.size();
  }
};

}  // namespace wav
// NOLINTEND(misc-use-internal-linkage)

using namespace wav;

struct WavReader::State {
  explicit State(const MappedFile& file)
      : path(file.path()), source(file), sound(source.open(SFM_READ, info)) {
    if (!sound) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("damaged or unsupported WAV ({})", printable(sf_strerror(nullptr))));
    }
    format = sample_format_of(info);
    frames_left = info.frames;
  }

  std::filesystem::path path;
  Source source;
  SF_INFO info{};
  Sound sound;
  SampleFormat format{};
  int64_t frames_left = 0;
};

WavReader::WavReader(const MappedFile& file) {
  try {
    state_ = std::make_unique<State>(file);
  } catch (const Error& error) {
    throw error.about(file.path().native());
  }
}

WavReader::~WavReader() = default;

int WavReader::sample_rate() const {
  return state_->info.samplerate;
}

int WavReader::channels() const {
  return state_->info.channels;
}

int64_t WavReader::frames() const {
  return state_->info.frames;
}

std::string_view WavReader::sample_format() const {
  return state_->format.name;
}

DType WavReader::dtype() const {
  return state_->format.dtype;
}

void WavReader::read(const Tensor& samples) {
  SNDFILE* sound = state_->sound.get();
  const int64_t wanted = std::min(samples.size(0), state_->frames_left);
  const int64_t count = [&] {
    switch (dtype()) {
      case DType::i16:
        return sf_readf_short(sound, samples.data<int16_t>(), wanted);
      case DType::i32:
        return sf_readf_int(sound, samples.data<int32_t>(), wanted);
      case DType::f32:
        return sf_readf_float(sound, samples.data<float>(), wanted);
      default:
        return sf_readf_double(sound, samples.data<double>(), wanted);
    }
  }();
  if (count != wanted) {
    throw Error(ErrorCode::io, "cannot read all of its samples").about(state_->path.native());
  }
  state_->frames_left -= count;
  samples.slice(0, count).fill_(0);
}

struct WavWriter::State {
  explicit State(const std::filesystem::path& name) : path(name), sink(name) {}

  /// `succeeded` is libsndfile's word.
  void check(bool succeeded) const {
    sink.check();
    if (!succeeded) {
      throw Error(ErrorCode::io, fmt::format("cannot write {}: {}", printable(path.native()),
                                             sf_strerror(sound.get())));
    }
  }

  std::filesystem::path path;
  Sink sink;
  Sound sound;
};

WavWriter::WavWriter(const std::filesystem::path& path, const WavReader& like, int64_t frames)
    : state_(std::make_unique<State>(path)) {
  const WavReader::State& model = *like.state_;
  SF_INFO info = model.info;
  if (std::cmp_greater(frames * info.channels * model.format.stored_bytes, most_wav_bytes)) {
    info.format = SF_FORMAT_RF64 | model.format.subtype;
  }
  state_->sink.channel_mask = model.source.layout().channel_mask;
  state_->sound = state_->sink.open(SFM_WRITE, info);
  state_->check(state_->sound != nullptr);
  // That chunk holds the time, so no two runs would give the same file. RF64 starts without one,
  // and this call would add it.
  if ((info.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_RF64) {
    sf_command(state_->sound.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);
  }
  if (sf_command(model.sound.get(), SFC_WAVEX_GET_AMBISONIC, nullptr, 0) == SF_AMBISONIC_B_FORMAT) {
    sf_command(state_->sound.get(), SFC_WAVEX_SET_AMBISONIC, nullptr, SF_AMBISONIC_B_FORMAT);
  }
}

WavWriter::~WavWriter() = default;

void WavWriter::write(const Tensor& samples) {
  SNDFILE* sound = state_->sound.get();
  Sink& sink = state_->sink;
  const int64_t start = sink.position;
  const int64_t frames = samples.size(0);
  const int64_t count = [&] {
    switch (samples.dtype()) {
      case DType::i16:
        return sf_writef_short(sound, samples.data<const int16_t>(), frames);
      case DType::i32:
        return sf_writef_int(sound, samples.data<const int32_t>(), frames);
      case DType::f32:
        return sf_writef_float(sound, samples.data<const float>(), frames);
      default:
        return sf_writef_double(sound, samples.data<const double>(), frames);
    }
  }();
  state_->check(count == frames);
  sink.file.start_write_back(start, sink.position - start);
}

void WavWriter::commit() {
  state_->check(sf_close(state_->sound.release()) == SF_ERR_NO_ERROR);
  state_->sink.file.commit();
}

}  // namespace calotype
