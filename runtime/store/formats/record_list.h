#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>

#include "runtime/compute/tensor/mapped_file.h"
#include "runtime/store/formats/record.h"

// Millions of records in little memory.
namespace calotype {

/// A record without its text, as an index's cache stores it.
struct PackedRecord {
  /// Where the path starts in the text. The problem follows it.
  uint64_t text_start = 0;
  Fingerprint fingerprint = {};
  uint64_t row_hash = 0;
  uint32_t path_size = 0;
  uint32_t problem_size = 0;
  int32_t source = 0;
  int32_t label = 0;
  int32_t width = 0;
  int32_t height = 0;
  uint8_t format = 0;
  uint8_t remarks = 0;
  uint16_t flags = 0;
  uint32_t unused = 0;
};

/// Adds the record's text to `text`, which itself starts at `text_start`.
PackedRecord pack_record(const Record& record, std::string& text, uint64_t text_start = 0);

/// Its own records, or those of a mapped cache. Any thread may read it.
class RecordList {
 public:
  class Iterator {
   public:
    Iterator(const RecordList& list, size_t place) : list_(&list), place_(place) {}
    Record operator*() const { return (*list_)[place_]; }
    void operator++() { ++place_; }
    bool operator==(const Iterator&) const = default;

   private:
    const RecordList* list_;
    size_t place_;
  };

  RecordList() = default;
  /// Both are parts of the file.
  RecordList(MappedFile file, std::span<const PackedRecord> records, std::string_view text)
      : file_(std::move(file)), mapped_records_(records), mapped_text_(text) {}

  /// Not for a mapped list.
  void push_back(const Record& record) { own_records_.push_back(pack_record(record, own_text_)); }

  [[nodiscard]] size_t size() const { return file_ ? mapped_records_.size() : own_records_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Record operator[](size_t place) const;
  /// Quicker than the whole record.
  [[nodiscard]] std::optional<int> label(size_t place) const;
  [[nodiscard]] Outcome outcome(size_t place) const;

  [[nodiscard]] Iterator begin() const { return {*this, 0}; }
  [[nodiscard]] Iterator end() const { return {*this, size()}; }

 private:
  [[nodiscard]] const PackedRecord& packed(size_t place) const;
  [[nodiscard]] std::string_view text(uint64_t start, size_t size) const;

  std::deque<PackedRecord> own_records_;
  std::string own_text_;
  std::optional<MappedFile> file_;
  std::span<const PackedRecord> mapped_records_;
  std::string_view mapped_text_;
};

}  // namespace calotype
