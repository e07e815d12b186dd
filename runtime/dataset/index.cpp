#include "calotype/dataset/index.h"

#include <fmt/core.h>

#include "calotype/io/hash.h"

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
    offset_ += buffer_.size();
    buffer_.clear();
  }

 private:
  AtomicFile& file_;
  std::string buffer_;
  uint64_t offset_ = 0;
};

Json to_json(const Recipe& recipe) {
  return {{"size", {recipe.width, recipe.height}},
          {"filter", name(recipe.filter)},
          {"luma", name(recipe.luma)},
          {"exif", recipe.apply_exif},
          {"color", "gray"}};
}

void add_fingerprint(Json& item, const Fingerprint& fingerprint) {
  item["bytes"] = fingerprint.size;
  item["mtime_ns"] = fingerprint.modified_ns;
  item["hash"] = to_hex(fingerprint.hash);
}

Json to_json(const Entry& entry, const Outcome& outcome) {
  Json item = {{"source", entry.source}, {"path", name_to_json(entry.path)}};
  if (outcome.problem.empty()) {
    item["label"] = entry.label ? Json(*entry.label) : Json();
    item["width"] = outcome.width;
    item["height"] = outcome.height;
  } else {
    item["reason"] = name_to_json(outcome.problem);
  }
  if (outcome.fingerprint) {
    add_fingerprint(item, *outcome.fingerprint);
  }
  return item;
}

/// A member with an item on each line. `item_at` gives null for one to leave out.
void write_list(TextStream& stream, std::string_view key, size_t count,
                const std::function<Json(size_t)>& item_at) {
  stream.append(fmt::format(",\n\"{}\": [", key));
  std::string_view separator = "\n";
  for (size_t i = 0; i < count; ++i) {
    if (const Json item = item_at(i); !item.is_null()) {
      stream.append(std::exchange(separator, ",\n"));
      stream.append(dump_json(item));
    }
  }
  stream.append("]");
}

void write_entries(TextStream& stream, const IndexContents& contents, bool skipped) {
  write_list(stream, skipped ? "skipped" : "rows", contents.outcomes.size(), [&](size_t i) {
    const Outcome& outcome = contents.outcomes[i];
    return outcome.problem.empty() == skipped ? Json()
                                              : to_json(contents.listing.entries[i], outcome);
  });
}

void write_files(TextStream& stream, std::string_view key, std::span<const WrittenFile> files) {
  write_list(stream, key, files.size(), [&](size_t i) {
    Json item = {{"path", name_to_json(files[i].path)}};
    add_fingerprint(item, files[i].fingerprint);
    return item;
  });
}

}  // namespace

void write_index(AtomicFile& file, const IndexContents& contents, const Json& output,
                 const FolderFiles& files) {
  Json head = {{"version", index_version},
               {"pixel_version", pixel_version},
               {"recipe", to_json(contents.recipe)},
               {"sources", names_to_json(contents.listing.sources)},
               {"classes", names_to_json(contents.listing.classes)},
               {"ignored", contents.listing.ignored}};
  head.update(output);

  TextStream stream(file);
  std::string_view separator = "{";
  for (const auto& [key, value] : head.items()) {
    stream.append(
        fmt::format("{}\n\"{}\": {}", std::exchange(separator, ","), key, dump_json(value)));
  }
  write_entries(stream, contents, false);
  write_entries(stream, contents, true);
  if (!files.of_rows.empty()) {
    write_files(stream, "files", files.of_rows);
    write_files(stream, "earlier_files", files.of_earlier_runs);
  }
  stream.append("\n}\n");
  stream.flush();
}

Json read_index(const std::filesystem::path& path) {
  try {
    Json index = parse_json(read_text(path), "rows");
    if (const int version = index.at("version"); version != index_version) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("index version {}; this release reads {}", version, index_version))
          .about(path.native());
    }
    return index;
  } catch (const Json::exception&) {
    throw damaged_index(path);
  }
}

FileList read_written_files(const std::filesystem::path& path) {
  const Json index = read_index(path);
  FileList files;
  try {
    for (const char* key : {"files", "earlier_files"}) {
      for (const Json& item : index.at(key)) {
        files.push_back({name_from_json(item.at("path")),
                         {item.at("bytes"), item.at("mtime_ns"), from_hex(item.at("hash"))}});
      }
    }
  } catch (const Json::exception&) {
    throw damaged_index(path);
  }
  return files;
}

Error damaged_index(const std::filesystem::path& path) {
  return Error(ErrorCode::bad_data, "damaged index; remove this output and prepare it again")
      .about(path.native());
}

std::filesystem::path pending_path(const std::filesystem::path& index) {
  return index.native() + ".pending";
}

}  // namespace calotype
