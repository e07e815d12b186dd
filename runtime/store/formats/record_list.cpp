#include "runtime/store/formats/record_list.h"

#include <algorithm>

namespace calotype {
namespace {

static_assert(std::has_unique_object_representations_v<PackedRecord>,
              "it is stored, so it has no gaps");

enum PackedFlag : uint16_t {
  has_label = 1,
  has_fingerprint = 2,
  has_row_hash = 4,
  is_rotated = 8,
  is_sixteen_bit = 16,
  is_cmyk = 32,
  is_sideways = 64
};

template <typename Value>
std::optional<Value> if_flagged(const PackedRecord& record, PackedFlag flag, const Value& value) {
  return (record.flags & flag) != 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

PackedRecord pack_record(const Record& record, std::string& text, uint64_t text_start) {
  const Outcome& outcome = record.outcome;
  const auto flag = [](bool holds, PackedFlag bit) { return holds ? bit : 0; };
  const PackedRecord packed{
      text_start + text.size(),
      outcome.fingerprint.value_or(Fingerprint()),
      outcome.row_hash.value_or(0),
      static_cast<uint32_t>(record.path.size()),
      static_cast<uint32_t>(outcome.problem.view().size()),
      record.source,
      record.label.value_or(0),
      outcome.width,
      outcome.height,
      static_cast<uint8_t>(outcome.format),
      outcome.remarks,
      static_cast<uint16_t>(flag(record.label.has_value(), has_label) |
                            flag(outcome.fingerprint.has_value(), has_fingerprint) |
                            flag(outcome.row_hash.has_value(), has_row_hash) |
                            flag(outcome.rotated, is_rotated) |
                            flag(outcome.sixteen_bit, is_sixteen_bit) |
                            flag(outcome.cmyk, is_cmyk) | flag(outcome.sideways, is_sideways))};
  text.append(record.path).append(outcome.problem.view());
  return packed;
}

const PackedRecord& RecordList::packed(size_t place) const {
  if (!file_) {
    return own_records_[place];
  }
  // A pass over the list then holds under a megabyte of it.
  if (place % 4096 == 0 && place > 0) {
    file_->release(file_->bytes());
  }
  return mapped_records_[place];
}

std::string_view RecordList::text(uint64_t start, size_t size) const {
  const std::string_view all = file_ ? mapped_text_ : own_text_;
  return all.substr(std::min<uint64_t>(start, all.size()), size);
}

std::optional<int> RecordList::label(size_t place) const {
  const PackedRecord& record = packed(place);
  return if_flagged(record, has_label, record.label);
}

Outcome RecordList::outcome(size_t place) const {
  const PackedRecord& record = packed(place);
  return {RareText(text(record.text_start + record.path_size, record.problem_size)),
          record.width,
          record.height,
          if_flagged(record, has_fingerprint, record.fingerprint),
          static_cast<Format>(std::min<int>(record.format, static_cast<int>(Format::pnm))),
          (record.flags & is_rotated) != 0,
          (record.flags & is_sixteen_bit) != 0,
          (record.flags & is_cmyk) != 0,
          (record.flags & is_sideways) != 0,
          record.remarks,
          if_flagged(record, has_row_hash, record.row_hash)};
}

Record RecordList::operator[](size_t place) const {
  const PackedRecord& record = packed(place);
  return {record.source, std::string(text(record.text_start, record.path_size)),
          if_flagged(record, has_label, record.label), outcome(place)};
}

}  // namespace calotype
