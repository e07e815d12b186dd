#include "runtime/store/formats/index.h"

#include <fmt/core.h>

#include "runtime/base/files/failures.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/store/options/recipe_json.h"

namespace calotype {
namespace {

/// Writes text in large pieces, so that a long index is never in memory whole.
class TextStream {
 public:
  explicit TextStream(AtomicFile& file) : file_(file) {}

  void append(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= 1 << 16) {
      flush();
    }
  }

  void flush() {
    file_.write_at(offset_, bytes_of(buffer_));
    hasher_.add(bytes_of(buffer_));
    offset_ += buffer_.size();
    buffer_.clear();
    stop_if_interrupted();
  }

  [[nodiscard]] uint64_t hash() const { return hasher_.value(); }

 private:
  AtomicFile& file_;
  std::string buffer_;
  uint64_t offset_ = 0;
  Hasher hasher_;
};

/// Of the values, so that other spacing or line ends make no difference.
class Checksum {
 public:
  void add(std::string_view compact_json) { hasher_.add(bytes_of(compact_json)); }

  /// After the lists' items.
  std::string finish(const Json& head) {
    add(dump_json(head));
    return to_hex(hasher_.value());
  }

 private:
  Hasher hasher_;
};

class IndexWriter {
 public:
  explicit IndexWriter(AtomicFile& file) : stream_(file) {}

  uint64_t write(const IndexDraft& draft, const FolderFiles& files) {
    const Json& head = draft.head;
    std::string_view separator = "{";
    for (const auto& [key, value] : head.items()) {
      stream_.append(
          fmt::format("{}\n\"{}\": {}", std::exchange(separator, ","), key, dump_json(value)));
    }
    for (const bool skipped : {false, true}) {
      write_list(skipped ? "skipped" : "rows", draft.count, [&](size_t i) {
        const Record record = draft.record_at(i);
        return record.outcome.problem.empty() == skipped ? Json() : record_to_json(record);
      });
    }
    if (!head.contains("array")) {
      write_files("files", files.of_rows);
      write_files("earlier_files", files.of_earlier_runs);
    }
    stream_.append(fmt::format(",\n\"checksum\": \"{}\"\n}}\n", checksum_.finish(head)));
    stream_.flush();
    return stream_.hash();
  }

 private:
  /// A member with an item on each line. `item_at` gives null for one to leave out.
  void write_list(std::string_view key, size_t count, const std::function<Json(size_t)>& item_at) {
    stream_.append(fmt::format(",\n\"{}\": [", key));
    std::string_view separator = "\n";
    for (size_t i = 0; i < count; ++i) {
      if (const Json item = item_at(i); !item.is_null()) {
        const std::string text = dump_json(item);
        checksum_.add(text);
        stream_.append(std::exchange(separator, ",\n"));
        stream_.append(text);
      }
    }
    stream_.append("]");
  }

  void write_files(std::string_view key, const FileList& files) {
    write_list(key, files.size(), [&](size_t i) {
      Json item = {{"path", name_to_json(files[i].path)}};
      add_fingerprint(item, files[i].fingerprint);
      return item;
    });
  }

  TextStream stream_;
  Checksum checksum_;
};

bool lists_the_same(const Index& index, const IndexDraft& draft,
                    const std::function<bool(const Record&, const Record&)>& same) {
  size_t rows = 0;
  size_t skipped = 0;
  for (size_t i = 0; i < draft.count; ++i) {
    const Record record = draft.record_at(i);
    const bool is_row = record.outcome.problem.empty();
    const RecordList& list = is_row ? index.rows : index.skipped;
    const size_t place = is_row ? rows++ : skipped++;
    if (place == list.size() || !same(list[place], record)) {
      return false;
    }
  }
  return rows == index.rows.size() && skipped == index.skipped.size();
}

}  // namespace

Error damaged_index() {
  return {ErrorCode::bad_data, "damaged index"};
}

uint64_t write_index(AtomicFile& file, const IndexDraft& draft, const FolderFiles& files) {
  return IndexWriter(file).write(draft, files);
}

bool has_same_rows(const Index& index, const IndexDraft& draft) {
  const auto what_counts = [](const Record& record) {
    return std::tuple(record.source, std::string_view(record.path), record.label,
                      record.outcome.fingerprint.value_or(Fingerprint()).hash);
  };
  return lists_the_same(index, draft, [&](const Record& stored, const Record& now) {
    return what_counts(stored) == what_counts(now);
  });
}

bool is_current(const Index& index, const IndexDraft& draft) {
  return index.head == draft.head && lists_the_same(index, draft, std::equal_to());
}

Index parse_index(ByteSource& source) {
  Index index;
  Checksum checksum;
  bool has_stamps = false;
  const auto take_item = [&](const std::string& member, const Json& item) {
    if (member == "rows" || member == "skipped") {
      (member == "rows" ? index.rows : index.skipped).push_back(record_from_json(item));
      has_stamps |= item.contains("stamp");
    } else if (member == "files" || member == "earlier_files") {
      (member == "files" ? index.files.of_rows : index.files.of_earlier_runs)
          .push_back({name_from_json(item.at("path")), fingerprint_from_json(item)});
    } else {
      return false;
    }
    stop_if_interrupted();
    checksum.add(dump_json(item));
    return true;
  };
  try {
    index.head = parse_json(source, take_item);
    if (const int version = whole_from_json<int>(index.head.at("version"));
        version != index_version) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("index version {}; this release reads {}", version, index_version));
    }
    const std::string stored = index.head.value("checksum", "");
    for (const char* key : {"rows", "skipped", "files", "earlier_files", "checksum"}) {
      index.head.erase(key);
    }
    // An index from before the checksum has no stamps either.
    const bool is_older = stored.empty() && !has_stamps && !index.head.contains("reader_version");
    index.is_untouched = is_older || stored == checksum.finish(index.head);
  } catch (const Json::exception&) {
    throw damaged_index();
  }
  return index;
}

Index parse_index(std::string_view text) {
  MemorySource source(bytes_of(text));
  return parse_index(source);
}

Index read_index(const std::filesystem::path& path) {
  try {
    FileSource file(path);
    return parse_index(file);
  } catch (const Error& error) {
    rethrow_about(error, path.native());
  }
}

bool is_foreign_json(const std::filesystem::path& path, bool has_output) {
  try {
    FileSource file(path);
    std::array<uint8_t, 256> buffer{};
    const std::string_view start = text_of(std::span(buffer).first(file.read_at(0, buffer)));
    if (start.find("pixel_version") != std::string_view::npos ||
        std::string_view("{\n\"version\": 1,\n\"pixel_version").starts_with(start)) {
      return false;
    }
    const Json value =
        parse_json(file, [](const std::string& /*member*/, const Json& /*item*/) { return true; });
    return !(value.contains("recipe") && value.contains("pixel_version")) &&
           !(has_output && value.empty());
  } catch (const Json::exception&) {
    return !has_output;
  } catch (const Error& error) {
    rethrow_about(error, path.native());
  }
}

Recipe recipe_in(const Index& index) {
  return recipe_from_json(index.head.value("recipe", Json()));
}

std::vector<std::string> classes_in(const Index& index) {
  std::vector<std::string> classes;
  try {
    for (const Json& name : index.head.at("classes")) {
      classes.push_back(name_from_json(name));
    }
  } catch (const Json::exception&) {
    throw damaged_index();
  }
  return classes;
}

bool is_gray_by_default(const Index& index) {
  return index.head.value("gray_by_default", Json()) == true;
}

std::filesystem::path pending_path(const std::filesystem::path& index) {
  return index.native() + ".pending";
}

}  // namespace calotype
