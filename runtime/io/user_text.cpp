#include "runtime/io/user_text.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <fstream>

#include "runtime/io/file.h"

namespace calotype {
namespace {

std::optional<std::string> to_utf8(std::string_view bytes, const char* encoding) {
  std::string text(3 * bytes.size(), '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    throw system_failure(std::string("cannot convert from ") + encoding, errno);
  }
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0 ? std::optional(text) : std::nullopt;
}

}  // namespace

std::string decode_user_text(std::string_view bytes) {
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) {
    return std::string(bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0));
  }
  if (std::optional<std::string> text = to_utf8(bytes, "UTF-16")) {
    return *text;
  }
  throw Error(ErrorCode::bad_data, "starts as UTF-16 text, but is cut off or damaged");
}

std::string from_windows_1252(std::string_view bytes) {
  return to_utf8(bytes, "WINDOWS-1252").value_or("");
}

std::string read_user_text(const std::filesystem::path& path) {
  constexpr size_t largest = size_t{1} << 30;
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  while (bytes.size() <= largest && file.read(chunk.data(), chunk.size()).gcount() > 0) {
    bytes.append(chunk.data(), file.gcount());
  }
  if (bytes.size() > largest) {
    throw Error(ErrorCode::too_large, "is over 1 GiB of text").about(path.native());
  }
  if (!file.eof()) {
    throw file_failure("read", path, errno);
  }
  try {
    return decode_user_text(bytes);
  } catch (const Error& error) {
    throw error.about(path.native());
  }
}

}  // namespace calotype
