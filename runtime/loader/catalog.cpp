#include "runtime/loader/catalog.h"

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/warnings.h"
#include "runtime/core/option_error.h"
#include "runtime/core/text.h"
#include "runtime/io/failures.h"
#include "runtime/io/hash.h"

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
  const std::string_view name = source.without_wrapper(stored);
  return std::string(name.substr(has_one_class ? name.find('/') + 1 : 0));
}

std::string Catalog::identity(int64_t position) const {
  const std::shared_ptr<const Archive>& archive = sources_[items_[position].source].archive;
  const bool is_row_number = archive && archive->kind() == Archive::Kind::indexed &&
                             to_number<size_t>(stored_path(position));
  if (encoded_.empty() && !is_row_number) {
    return name(position);
  }
  // The end is enough, and spares reading a whole dataset.
  const std::unique_ptr<ByteSource> image = open(position);
  std::array<uint8_t, 256> end{};
  image->read_at(image->size() - std::min<uint64_t>(image->size(), end.size()), end);
  return to_hex(hash_of(end) ^ image->size());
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

void Catalog::check_source_of(int64_t position) const {
  const Source& source = sources_[items_[position].source];
  if (!source.path.empty() && !source.archive && !status_of(working_folder_ / source.path)) {
    throw Error(ErrorCode::not_found, "has gone since its images were listed")
        .about(source.path.native());
  }
}

void Catalog::read(int64_t position, const Request& request) const {
  std::unique_ptr<ByteSource> file;
  retry_while_scarce([&] { file = open(position); });
  request.worker.decode_crop(*file, request.choose, request.is_known_whole, request.use);
  request.remarks = request.worker.remarks();
  if (const ImageFacts& facts = request.worker.reader().facts(); request.origin != nullptr) {
    *request.origin = {facts.size, facts.orientation != 1, facts.orientation >= 5,
                       facts.orientation, facts.header.format == Format::jpeg};
  }
}

std::shared_ptr<Catalog> catalog_of(const Listing& listing,
                                    std::span<const std::filesystem::path> sources,
                                    bool keeps_strays, const SourceOptions& options) {
  std::ranges::for_each(listing.warnings, warn);
  const auto has_class = [](const Entry& entry) { return entry.label.has_value(); };
  const bool drops_strays = !keeps_strays && std::ranges::any_of(listing.entries, has_class);
  auto files = std::make_shared<Catalog>(listing.sources, listing.classes);
  Tally strays;
  for (const Entry& entry : listing.entries) {
    const auto shown = [&] { return printable(listing.path_of(entry).native()); };
    if (entry.path.ends_with('/')) {
      warn(fmt::format("skipped {}: {}", shown(), entry.problem.view()));
    } else if (drops_strays && !entry.label && !listing.sources[entry.source].has_own_labels) {
      strays.add_described(shown);
    } else {
      files->add(entry);
    }
  }
  if (std::cmp_greater(strays.count(), std::max<int64_t>(files->size(), 9)) && !options.classes) {
    detail::refuse(
        fmt::format("most images lie beside the class folders, and would be left out: {}; an empty "
                    "{} takes all "
                    "without labels, and one with the folders' names goes on",
                    strays.words(), option_words("classes")));
  }
  if (strays.count() > 0) {
    warn("images outside every class are left out: " + strays.words());
  }
  if (files->size() == 0 && !sources.empty()) {
    throw Error(ErrorCode::not_found, "holds no images").about(sources[0].native());
  }
  return files;
}

}  // namespace calotype
