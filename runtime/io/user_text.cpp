#include "calotype/io/user_text.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <fstream>

#include "calotype/io/file.h"

namespace calotype {
namespace {

std::string from_utf16(std::string_view bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    throw system_failure("cannot convert from UTF-16", errno);
  }
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) {
    throw Error(ErrorCode::bad_data, "starts as UTF-16 text, but is cut off or damaged");
  }
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string decode_user_text(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return from_utf16(bytes);
  }
  return std::string(bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0));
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
