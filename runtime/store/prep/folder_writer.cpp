#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/base/files/failures.h"
#include "runtime/base/text.h"
#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/png/png.h"
#include "runtime/store/prep/earlier_output.h"
#include "runtime/store/prep/output_folder.h"
#include "runtime/store/prep/writer.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

class FolderWriter final : public Writer {
 public:
  FolderWriter(const fs::path& folder, const PrepJob& job, RowCache& cache)
      : output_(folder, job.listing, job.options.format, !job.options.dry_run),
        folder_(output_.path()),
        job_(job),
        cache_(cache),
        files_(job.outcomes.size()) {
    std::optional<Index> index = index_if_readable(folder_ / folder_index_name);
    index_if_readable(pending_path(folder_ / folder_index_name));
    output_.check_names(job.options.overwrite || has_lost_track_);
    const std::optional<struct stat> status = status_of(folder_ / folder_index_name);
    if (index && index->files.of_rows.size() == index->rows.size()) {
      note_gone_sources(*index);
    }
    if (index && status && is_usable(*index)) {
      recalled_ = &cache.add({std::move(*index), changed_ns(*status)}).index;
    }
  }

  [[nodiscard]] bool keeps_order() const override { return false; }
  [[nodiscard]] bool was_up_to_date() const override { return was_up_to_date_; }

  PrepSummary begin() override {
    const size_t count = job_.outcomes.size();
    if (recalled_ == nullptr) {
      job_.announce(fmt::format("writing {}: {}, {} before compression",
                                printable(folder_.native()), counted(count, "file"),
                                readable_bytes(count * job_.options.recipe.row_bytes())));
    }
    return {};
  }

  std::string write(size_t entry, size_t /*number*/, std::span<const uint8_t> row) override {
    if (row.empty() || !job_.outcomes[entry].problem.empty()) {
      return {};
    }
    const PrepOptions& options = job_.options;
    const Recipe& recipe = options.recipe;
    const ImageView image{row.data(), recipe.width, recipe.height, recipe.channels()};
    stage(entry,
          options.format == Format::png ? encode_png(image) : encode_jpeg(image, options.quality));
    return {};
  }

  bool reuse(size_t entry, const CachedRow& cached, RowRoom /*room*/) override {
    const WrittenFile& made = cache_.store_of(cached).index.files.of_rows[cached.place];
    const auto as_made = [&](const std::string& name) {
      const std::optional<Fingerprint> there = output_.unchanged(name);
      return there && there->hash == made.fingerprint.hash ? there : std::nullopt;
    };
    if (const std::optional<Fingerprint> in_place = as_made(output_.name_of(entry))) {
      files_[entry] = {output_.name_of(entry), *in_place};
      return true;
    }
    if (!as_made(made.path)) {
      return false;
    }
    stage(entry, bytes_of(read_text(folder_ / made.path)));
    return true;
  }

  void commit() override {
    FolderFiles files{std::move(files_), {}};
    std::erase_if(files.of_rows, [](const WrittenFile& file) { return file.path.empty(); });
    was_up_to_date_ = !output_.has_staged_any() && recalled_ != nullptr &&
                      has_same_rows(*recalled_, job_.draft_index());
    files.of_earlier_runs = sort_out(files.of_rows);
    // The index goes first under its pending name, so that after a crash every file is accounted
    // for.
    const std::string pending = pending_path(folder_index_name);
    AtomicFile index(output_.staged_path(pending));
    index.take_permissions_of(folder_ / folder_index_name);
    write_index(index, job_.draft_index(encoding()), files);
    index.commit();
    if (const size_t removed = output_.publish(pending, OutputFolder::ListGoes::first);
        removed > 0) {
      job_.note(fmt::format("removed {} of earlier runs from {}", counted(removed, "image"),
                            printable(folder_.native())));
    }
    rename_file(folder_ / pending, folder_ / folder_index_name);
    if (const FileList& remaining = files.of_earlier_runs;
        !remaining.empty() && job_.options.shard.parts == 1) {
      job_.warn(fmt::format("{} still holds images of earlier runs ({} in all), such as {}",
                            printable(folder_.native()), remaining.size(),
                            printable(remaining.front().path)));
    }
  }

 private:
  void note_gone_sources(const Index& index) {
    std::set<std::string_view> listed;
    for (const Entry& entry : job_.listing.entries) {
      listed.insert(entry.path);
    }
    const GoneFiles gone(index.head.value("sources", Json::array()), job_.listing);
    for (size_t row = 0; row < index.rows.size(); ++row) {
      if (const Record record = index.rows[row];
          !listed.contains(record.path) && gone.has(record.source, record.path)) {
        of_gone_sources_.insert(index.files.of_rows[row].path);
      }
    }
  }

  /// Returns the earlier files that stay. A shard cannot tell what is another shard's.
  FileList sort_out(const FileList& made) {
    const auto key_of = [](const WrittenFile& file) {
      return std::pair(file.fingerprint.hash, file.path.substr(file.path.rfind('/') + 1));
    };
    std::set<std::pair<uint64_t, std::string>> copies;
    return output_.sort_out(made, [&](const WrittenFile& file) {
      if (copies.empty()) {
        std::ranges::transform(made, std::inserter(copies, copies.end()), key_of);
      }
      return job_.options.shard.parts == 1 &&
             (job_.options.overwrite || of_gone_sources_.contains(file.path) ||
              copies.contains(key_of(file)));
    });
  }

  /// It also notes the index's files. After a crash there are two indexes.
  std::optional<Index> index_if_readable(const fs::path& path) {
    std::optional<Index> index;
    try {
      index = id_of(path) ? std::optional(read_index(path)) : std::nullopt;
      has_lost_track_ |= index && !index->is_untouched;
    } catch (const Error& error) {
      if (!is_fault_of_image(error)) {
        throw;
      }
      job_.warn(fmt::format("{}; rebuilding {}", error.what(), printable(folder_.native())));
      has_lost_track_ = true;
    }
    if (index) {
      for (const FileList* list : {&index->files.of_rows, &index->files.of_earlier_runs}) {
        std::ranges::for_each(*list, [&](const WrittenFile& file) { output_.note_earlier(file); });
      }
    }
    return index;
  }

  [[nodiscard]] Json encoding() const {
    const PrepOptions& options = job_.options;
    return options.format == Format::png ? Json{{"format", "png"}}
                                         : Json{{"format", "jpeg"}, {"quality", options.quality}};
  }

  [[nodiscard]] bool is_usable(const Index& index) const {
    std::string reason = why_unusable(index.head, job_);
    const Json wanted = encoding();
    for (const auto& [key, value] : wanted.items()) {
      reason = index.head.value(key, Json()) == value ? reason : "the format has changed";
    }
    if (!index.is_untouched || index.files.of_rows.size() != index.rows.size()) {
      reason = "damaged or edited index";
    }
    if (!reason.empty()) {
      job_.note(fmt::format("rebuilding {}: {}", printable(folder_.native()), reason));
    }
    return reason.empty();
  }

  void stage(size_t entry, std::span<const uint8_t> bytes) {
    const std::string& name = (files_[entry] = output_.stage(entry, bytes)).path;
    if (has_lost_track_ && !job_.options.overwrite && id_of(folder_ / name) &&
        !output_.unchanged(name) &&
        !std::ranges::equal(bytes_of(read_text(folder_ / name)), bytes) &&
        !differs_only_in_compression(folder_ / name, output_.staged_path(name))) {
      throw not_ours(folder_ / name);
    }
  }

  OutputFolder output_;
  const fs::path& folder_;
  const PrepJob& job_;
  const RowCache& cache_;
  /// With a damaged index, a file in the way may be ours. It is if we make the same picture.
  bool has_lost_track_ = false;
  /// The files in the earlier index whose source has gone.
  std::set<std::string> of_gone_sources_;
  /// That index, once the RowCache has it.
  const Index* recalled_ = nullptr;
  /// One for each entry, without a name until it is written.
  FileList files_;
  bool was_up_to_date_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_folder_writer(const fs::path& folder, const PrepJob& job,
                                           RowCache& cache) {
  return std::make_unique<FolderWriter>(folder, job, cache);
}

}  // namespace calotype
