#include "runtime/base/files/user_text.h"

#include <fmt/core.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <memory>

#include "runtime/base/files/file.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

std::string to_utf8(std::string_view bytes, const std::string& encoding) {
  std::string text(4 * bytes.size(), '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    detail::refuse(
        fmt::format("there is no encoding '{}'; `iconv -l` lists the names", printable(encoding)));
  }
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) {
    throw Error(ErrorCode::bad_data, fmt::format("is cut off, or is no {} text at byte {}",
                                                 printable(encoding), bytes.size() - unread));
  }
  text.resize(text.size() - room);
  return text;
}

std::string normalised(std::string_view text, int options) {
  utf8proc_uint8_t* mapped = nullptr;
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the options are bits
  const auto all = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options);
  const utf8proc_ssize_t size = utf8proc_map(bytes_of(text).data(), std::ssize(text), &mapped, all);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return std::string(size < 0 ? text : text_of({mapped, static_cast<size_t>(size)}));
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  // Joined lists have byte order marks within, and DOS ends a file with 0x1a.
  constexpr auto blanks =
      std::to_array<std::string_view>({" ", "\t", "\x1a", "\xc2\xa0", "\xef\xbb\xbf"});
  for (size_t before = SIZE_MAX; text.size() < before;) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      text.remove_prefix(text.starts_with(blank) ? blank.size() : 0);
      text.remove_suffix(text.ends_with(blank) ? blank.size() : 0);
    }
  }
  return text;
}

std::string composed(std::string_view text) {
  return is_ascii(text) ? std::string(text) : normalised(text, 0);
}

std::string folded(std::string_view text) {
  if (!is_ascii(text)) {
    return normalised(text, UTF8PROC_CASEFOLD | UTF8PROC_COMPAT);
  }
  std::string lower(text);
  for (char& letter : lower) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lower;
}

std::string decode_user_text(std::string_view bytes, std::string_view encoding) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return to_utf8(bytes, "UTF-16");
  }
  // Latin letters in UTF-16 are valid UTF-8 too.
  if (!encoding.empty() && (!is_utf8(bytes) || folded(encoding).starts_with("utf-16"))) {
    return to_utf8(bytes, std::string(encoding));
  }
  return std::string(bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

std::string not_unicode(std::string_view what) {
  return fmt::format("{} is not in UTF-8; name its code page, as in {}", what,
                     option_words("encoding", "cp1252"));
}

std::string read_user_text(const std::filesystem::path& path, size_t most_mebibytes,
                           std::string_view encoding) {
  const size_t largest = most_mebibytes << 20;
  const std::optional<struct stat> status = status_of(path);
  const size_t known_size = status ? status->st_size : 0;
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  bytes.reserve(known_size <= largest ? known_size : 0);
  std::array<char, 1 << 16> chunk{};
  while (std::max(bytes.size(), known_size) <= largest &&
         file.read(chunk.data(), chunk.size()).gcount() > 0) {
    bytes.append(chunk.data(), file.gcount());
  }
  if (std::max(bytes.size(), known_size) > largest) {
    const std::string limit =
        most_mebibytes == 1024 ? "1 GiB" : std::to_string(most_mebibytes) + " MiB";
    throw Error(ErrorCode::too_large, "is over " + limit + " of text").about(path.native());
  }
  if (!file.eof()) {
    throw file_failure("read", path, errno);
  }
  try {
    return decode_user_text(bytes, encoding);
  } catch (const Error& error) {
    throw error.about(path.native());
  }
}

}  // namespace calotype
