#include "runtime/sources/listing.h"

#include "calotype/io/format.h"

#include <algorithm>
#include <numeric>

namespace calotype {

std::unique_ptr<ByteSource> Source::open(std::string_view name, const Member& member,
                                         uint64_t stamp) const {
  return archive ? archive->open(member, name, stamp) : std::make_unique<FileSource>(path / name);
}

std::string_view TextStore::keep(std::string_view text) {
  if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < text.size()) {
    blocks_.emplace_back().reserve(std::max<size_t>(text.size(), 64 << 10));
  }
  const std::string& block = blocks_.back().append(text);
  return std::string_view(block).substr(block.size() - text.size());
}

std::vector<std::filesystem::path> Listing::source_paths() const {
  std::vector<std::filesystem::path> paths(sources.size());
  std::ranges::transform(sources, paths.begin(), &Source::path);
  return paths;
}

std::vector<uint32_t> Listing::stream_order() const {
  if (std::ranges::none_of(entries, &Entry::is_streamed)) {
    return {};
  }
  std::vector<uint32_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t k) {
    return std::tuple(entries[k].source, entries[k].is_streamed() ? entries[k].member.offset : 0,
                      k);
  });
  return order;
}

std::string_view without_image_extension(std::string_view name) {
  return has_image_extension(name) ? name.substr(0, name.rfind('.')) : name;
}

bool is_clutter(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "lost+found";
}

}  // namespace calotype
