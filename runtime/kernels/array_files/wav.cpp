#include "runtime/kernels/array_files/wav.h"

#include <algorithm>

#include "calotype/core/error.h"

namespace calotype {

WavReader::WavReader(const MappedFile& file) : file_(file) {
  try {
    layout_ = read_wav_layout(file.bytes());
  } catch (const Error& error) {
    throw error.about(file.path().native());
  }
}

void WavReader::read(const Tensor& samples) {
  const std::span<const uint8_t> data = file_.bytes().subspan(layout_.data_offset);
  const int64_t count = std::min(samples.size(0), frames() - frames_read_);
  const size_t start = frames_read_ * format().frame_bytes();
  decode_samples(format(), data.subspan(start, count * format().frame_bytes()), samples.data_ptr());
  frames_read_ += count;
  samples.slice(0, count).fill_(0);
  if (constexpr size_t most_held = 1 << 20; start > released_ + most_held) {
    file_.release(data.subspan(released_, start - released_));
    released_ = start;
  }
}

WavWriter::WavWriter(const std::filesystem::path& path, const WavReader& like, int64_t frames)
    : format_(with_room_for(like.format(), frames)), file_(path) {
  const std::string header = make_wav_header(format_, frames);
  block_.assign(header.begin(), header.end());
  append_block();
}

void WavWriter::write(const Tensor& samples) {
  block_.resize(samples.size(0) * format_.frame_bytes());
  encode_samples(format_, samples.data_ptr(), block_);
  append_block();
}

void WavWriter::commit() {
  if (size_ % 2 == 1) {
    block_.assign(1, 0);
    append_block();
  }
  file_.commit();
}

void WavWriter::append_block() {
  file_.write_at(size_, block_);
  file_.start_write_back(size_, block_.size());
  size_ += block_.size();
}

}  // namespace calotype
