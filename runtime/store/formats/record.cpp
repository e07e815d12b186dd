#include "runtime/store/formats/record.h"

#include <algorithm>

#include "runtime/base/files/hash.h"

namespace calotype {
namespace {

constexpr std::array flags = {
    std::pair("rotated", &Outcome::rotated), std::pair("sixteen_bit", &Outcome::sixteen_bit),
    std::pair("cmyk", &Outcome::cmyk), std::pair("sideways", &Outcome::sideways)};

Format format_named(const std::string& text) {
  for (const Format format : {Format::jpeg, Format::png, Format::gif, Format::webp, Format::tiff,
                              Format::bmp, Format::avif, Format::pnm}) {
    if (name(format) == text) {
      return format;
    }
  }
  return Format::unknown;
}

}  // namespace

void add_fingerprint(Json& item, const Fingerprint& fingerprint) {
  item["bytes"] = fingerprint.size;
  item["mtime_ns"] = fingerprint.modified_ns;
  item["hash"] = to_hex(fingerprint.hash);
}

Fingerprint fingerprint_from_json(const Json& item) {
  return {whole_from_json<uint64_t>(item.at("bytes")),
          whole_from_json<int64_t>(item.at("mtime_ns")), from_hex(item.at("hash")),
          from_hex(item.value("stamp", ""))};
}

void note_header(Outcome& outcome, const ImageHeader& header) {
  outcome.format = header.format;
  outcome.rotated = header.orientation != 1;
  outcome.sideways = header.orientation >= 5;
  outcome.sixteen_bit = header.bit_depth == 16;
  outcome.cmyk = header.color == "CMYK" || header.color == "YCCK";
}

Json record_to_json(const Record& record) {
  const Outcome& outcome = record.outcome;
  Json item = {{"source", record.source}, {"path", name_to_json(record.path)}};
  if (outcome.problem.empty()) {
    item["label"] = record.label ? Json(*record.label) : Json();
    item["width"] = outcome.width;
    item["height"] = outcome.height;
    item["format"] = name(outcome.format);
    for (const auto& [key, flag] : flags) {
      if (outcome.*flag) {
        item[key] = true;
      }
    }
    for (size_t k = 0; k < remark_names.size(); ++k) {
      if ((outcome.remarks & bit_of(static_cast<Remark>(k))) != 0) {
        item["remarks"].push_back(remark_names[k]);
      }
    }
  } else {
    item["reason"] = name_to_json(outcome.problem.view());
  }
  if (outcome.fingerprint) {
    add_fingerprint(item, *outcome.fingerprint);
    item["stamp"] = to_hex(outcome.fingerprint->stamp);
  }
  if (outcome.row_hash) {
    item["row_hash"] = to_hex(*outcome.row_hash);
  }
  return item;
}

Record record_from_json(const Json& item) {
  Record record{whole_from_json<int>(item.at("source")), name_from_json(item.at("path")), {}, {}};
  Outcome& outcome = record.outcome;
  if (item.contains("reason")) {
    outcome.problem = RareText(name_from_json(item.at("reason")));
  } else {
    if (!item.at("label").is_null()) {
      record.label = whole_from_json<int>(item.at("label"));
    }
    outcome.width = whole_from_json<int>(item.at("width"));
    outcome.height = whole_from_json<int>(item.at("height"));
    outcome.format = format_named(item.value("format", ""));
    for (const auto& [key, flag] : flags) {
      outcome.*flag = item.value(key, false);
    }
    for (const Json& remark : item.value("remarks", Json())) {
      const auto* known = std::ranges::find(remark_names, remark.get<std::string>());
      outcome.remarks |= known == remark_names.end()
                             ? 0
                             : bit_of(static_cast<Remark>(known - remark_names.begin()));
    }
  }
  if (item.contains("hash")) {
    outcome.fingerprint = fingerprint_from_json(item);
  }
  if (item.contains("row_hash")) {
    outcome.row_hash = from_hex(item.at("row_hash"));
  }
  return record;
}

}  // namespace calotype
