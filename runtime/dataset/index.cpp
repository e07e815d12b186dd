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
    item["bytes"] = outcome.fingerprint->size;
    item["mtime_ns"] = outcome.fingerprint->modified_ns;
    item["hash"] = to_hex(outcome.fingerprint->hash);
  }
  return item;
}

void write_entries(TextStream& stream, const IndexContents& contents, bool skipped) {
  stream.append(skipped ? "\"skipped\": [" : "\"rows\": [");
  std::string_view separator = "\n";
  for (size_t i = 0; i < contents.outcomes.size(); ++i) {
    if (contents.outcomes[i].problem.empty() != skipped) {
      stream.append(std::exchange(separator, ",\n"));
      stream.append(dump_json(to_json(contents.listing.entries[i], contents.outcomes[i])));
    }
  }
  stream.append("]");
}

}  // namespace

void write_index(AtomicFile& file, const IndexContents& contents, const Json& output) {
  Json head = {{"version", index_version},
               {"pixel_version", pixel_version},
               {"recipe", to_json(contents.recipe)},
               {"sources", names_to_json(contents.listing.sources)},
               {"classes", names_to_json(contents.listing.classes)},
               {"ignored", contents.listing.ignored}};
  head.update(output);

  TextStream stream(file);
  stream.append("{\n");
  for (const auto& [key, value] : head.items()) {
    stream.append(fmt::format("\"{}\": {},\n", key, dump_json(value)));
  }
  write_entries(stream, contents, false);
  stream.append(",\n");
  write_entries(stream, contents, true);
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
    throw Error(ErrorCode::bad_data, "damaged index").about(path.native());
  }
}

std::filesystem::path pending_path(const std::filesystem::path& index) {
  return index.native() + ".pending";
}

}  // namespace calotype
