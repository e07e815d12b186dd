#include "runtime/loader/catalog.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/io/failures.h"

namespace calotype {

Catalog::Catalog(std::vector<Source> sources, std::vector<std::string> classes,
                 std::shared_ptr<const void> owner)
    : sources_(std::move(sources)),
      classes_(std::move(classes)),
      owner_(std::move(owner)),
      has_archives_(std::ranges::any_of(
          sources_, [](const Source& source) { return source.archive != nullptr; })) {}

void Catalog::add(const Entry& entry) {
  if (sources_[entry.source].archive && !entry.problem.empty()) {
    problems_[size()] = entry.problem.view();
  }
  names_ += entry.path;
  items_.push_back({names_.size(), entry.source, entry.label.value_or(-1)});
  if (has_archives_) {
    members_.push_back(entry.member);
  }
}

void Catalog::add(std::span<const uint8_t> bytes, std::optional<int> label) {
  add({.path = fmt::format("image {}", size()), .label = label});
  encoded_.push_back(bytes);
}

std::filesystem::path Catalog::path(int64_t position) const {
  return sources_[items_[position].source].path / stored_path(position);
}

std::string Catalog::name(int64_t position) const {
  const Source& source = sources_[items_[position].source];
  const std::string stored = stored_path(position);
  if (source.path.empty()) {
    return stored.substr(stored.rfind('/') + 1);
  }
  // An archive's only folder is its one class, and may as well be a wrapper.
  const bool has_one_class = source.archive && classes_.size() == 1 && label(position) == 0;
  return stored.substr(has_one_class ? stored.find('/', source.wrapper) + 1 : source.wrapper);
}

std::string Catalog::stored_path(int64_t position) const {
  const size_t start = position == 0 ? 0 : items_[position - 1].name_end;
  return names_.substr(start, items_[position].name_end - start);
}

std::unique_ptr<ByteSource> Catalog::open(int64_t position) const {
  if (!encoded_.empty()) {
    return std::make_unique<MemorySource>(encoded_[position]);
  }
  if (const auto problem = problems_.find(position); problem != problems_.end()) {
    throw Error(ErrorCode::bad_data, problem->second);
  }
  const Source& source = sources_[items_[position].source];
  return source.archive ? source.open(stored_path(position), members_[position], 0)
                        : std::make_unique<FileSource>(working_folder_ / path(position));
}

void Catalog::read(int64_t position, const Request& request) const {
  std::unique_ptr<ByteSource> file;
  retry_while_scarce([&] { file = open(position); });
  request.worker.decode_crop(*file, request.choose, request.is_known_whole, request.use);
  request.remarks = request.worker.remarks();
}

}  // namespace calotype
