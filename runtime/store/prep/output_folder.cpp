#include "runtime/store/prep/output_folder.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "runtime/base/files/failures.h"
#include "runtime/base/text.h"
#include "runtime/codecs/decoder.h"
#include "runtime/store/prep/earlier_output.h"

namespace calotype {

OutputFolder::OutputFolder(const std::filesystem::path& folder, const Listing& listing,
                           Format format, bool writes)
    : folder_(output_folder(folder)),
      listing_(listing),
      format_(format),
      is_staged_(listing.entries.size()) {
  check_distinct_names();
  std::ranges::transform(listing.entries, std::back_inserter(sources_), &Entry::id);
  std::ranges::sort(sources_);
  staged_ = writes ? std::make_unique<StagedFolder>(folder_) : nullptr;
}

std::string OutputFolder::name_of(size_t entry) const {
  return std::string(without_image_extension(listing_.entries[entry].path)) +
         (format_ == Format::png ? ".png" : ".jpg");
}

/// Cameras keep a.HEIC or a.NEF beside a.jpg. Only a file that gets written needs its name.
bool OutputFolder::may_decode(size_t entry) const {
  const Entry& file = listing_.entries[entry];
  return file.problem.empty() && (file.is_streamed() || listing_.sources[file.source].rows ||
                                  !fault_in_image([&] { read_image_header(*listing_.open(file)); },
                                                  [&] { return listing_.path_of(file).native(); }));
}

void OutputFolder::check_distinct_names() const {
  constexpr size_t most_shown = 10;
  std::string report;
  size_t clashes = 0;
  const auto shown = [&](size_t entry) {
    return printable(listing_.path_of(listing_.entries[entry]).native());
  };
  const auto clash = [&](size_t a, size_t b, const std::string& name) {
    if (may_decode(a) && may_decode(b) && ++clashes <= most_shown) {
      report += fmt::format("\n  {} and {} both need {}", shown(a), shown(b), printable(name));
    }
  };
  std::map<std::string, size_t> owners;
  for (size_t entry = 0; entry < listing_.entries.size(); ++entry) {
    const auto [owner, added] = owners.emplace(name_of(entry), entry);
    if (!added && may_decode(owner->second)) {
      clash(owner->second, entry, owner->first);
    } else {
      owner->second = entry;
    }
  }
  for (const auto& [name, entry] : owners) {
    const auto inside = owners.lower_bound(name + '/');
    if (inside != owners.end() && inside->first.starts_with(name + '/')) {
      clash(entry, inside->second, name);
    }
  }
  if (clashes > 0) {
    throw Error(ErrorCode::conflict,
                fmt::format("sources would map to one output name ({} in all); rename them, or "
                            "write a .npy:{}",
                            clashes, report));
  }
}

std::optional<Fingerprint> OutputFolder::unchanged(const std::string& name) const {
  struct stat status{};
  if (lstat((folder_ / name).c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  const auto [first, last] = earlier_.equal_range(name);
  for (auto file = first; file != last; ++file) {
    const Fingerprint& written = file->second;
    const bool has_its_size = std::cmp_equal(status.st_size, written.size);
    // Copying a folder changes its times.
    if ((has_its_size && modified_ns(status) == written.modified_ns) ||
        ((has_its_size || written.size == 0) &&
         hash_of(bytes_of(read_text(folder_ / name))) == written.hash)) {
      return written;
    }
  }
  return std::nullopt;
}

void OutputFolder::check_names(bool overwrites) const {
  for (size_t entry = 0; entry < listing_.entries.size(); ++entry) {
    try {
      check_name(name_of(entry), overwrites);
    } catch (const Error&) {
      if (may_decode(entry)) {
        throw;
      }
    }
  }
}

void OutputFolder::check_name(const std::string& name, bool overwrites) const {
  const std::filesystem::path path = folder_ / name;
  if (path.filename().native().size() > NAME_MAX) {
    throw file_failure("write", path, ENAMETOOLONG);
  }
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) {
      throw file_failure("write", path, errno);
    }
    return;
  }
  if (std::ranges::binary_search(sources_, id_of(status))) {
    throw would_overwrite_source(path);
  }
  if ((!overwrites || !S_ISREG(status.st_mode)) && !unchanged(name)) {
    throw not_ours(path);
  }
}

WrittenFile OutputFolder::stage(size_t entry, std::span<const uint8_t> bytes) {
  const std::string name = name_of(entry);
  const std::filesystem::path staged = staged_path(name);
  make_folders(staged.parent_path());
  const Descriptor file(open(staged.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC | O_EXCL, 0666));
  if (!file) {
    throw file_failure("write", folder_ / name, errno);
  }
  write_at(file, 0, bytes, folder_ / name);
  struct stat status{};
  fstat(file.get(), &status);
  is_staged_[entry] = 1;
  return {name, {bytes.size(), modified_ns(status), hash_of(bytes)}};
}

bool OutputFolder::has_staged_any() const {
  return std::ranges::count(is_staged_, 1) > 0;
}

FileList OutputFolder::sort_out(const FileList& made,
                                FunctionRef<bool(const WrittenFile&)> is_unwanted) {
  for (const WrittenFile& file : made) {
    earlier_.erase(file.path);
  }
  FileList kept;
  for (auto each = earlier_.begin(); each != earlier_.end();
       each = earlier_.upper_bound(each->first)) {
    if (const std::optional<Fingerprint> fingerprint = unchanged(each->first)) {
      const WrittenFile file{each->first, *fingerprint};
      const bool is_source =
          std::ranges::binary_search(sources_, id_of(folder_ / file.path).value_or(FileId()));
      is_unwanted(file) && !is_source ? leftovers_.push_back(file.path) : kept.push_back(file);
    }
  }
  return kept;
}

size_t OutputFolder::publish(const std::string& list, ListGoes when) {
  std::vector<std::string> names;
  for (size_t entry = 0; entry < is_staged_.size(); ++entry) {
    if (is_staged_[entry] != 0) {
      names.push_back(name_of(entry));
    }
  }
  names.insert(when == ListGoes::first ? names.begin() : names.end(), list);
  staged_->publish(names);
  remove_from_folder(folder_, leftovers_);
  return leftovers_.size();
}

}  // namespace calotype
