#include "runtime/store/formats/journal.h"

#include "runtime/base/files/hash.h"
#include "runtime/base/interruption.h"

namespace calotype {
namespace {

constexpr size_t check_digits = 16;

std::string line_of(const Json& value) {
  const std::string text = dump_json(value);
  return to_hex(hash_of(bytes_of(text))) + ' ' + text + '\n';
}

/// Null for a damaged line.
Json value_in(std::string_view line) {
  const std::string_view text = line.substr(std::min(check_digits + 1, line.size()));
  return line.starts_with(to_hex(hash_of(bytes_of(text))) + ' ') ? parse_json(text) : Json();
}

}  // namespace

std::string first_journal_line(const Json& rules) {
  Json head = {{"version", journal_version}};
  head.update(rules);
  return line_of(head);
}

std::string journal_line(const Record& record) {
  return line_of(record_to_json(record));
}

Journal parse_journal(ByteSource& source) {
  Journal journal;
  Index& index = journal.index;
  LinePieces pieces(source);
  try {
    for (std::string_view text; !(text = pieces.next()).empty(); stop_if_interrupted()) {
      for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
           text.remove_prefix(end + 1)) {
        const Json value = value_in(text.substr(0, end));
        if (journal.good_bytes > 0) {
          const Record record = record_from_json(value);
          (record.outcome.problem.empty() ? index.rows : index.skipped).push_back(record);
        } else if (value.at("version") == journal_version) {
          index.head = value;
        } else {
          return journal;
        }
        journal.good_bytes += end + 1;
      }
    }
  } catch (const Json::exception&) {
    return journal;
  }
  return journal;
}

}  // namespace calotype
