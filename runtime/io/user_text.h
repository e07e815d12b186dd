#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Reads the text files that users write.
namespace calotype {

/// Text as editors and Windows' shells save it, in UTF-8 and without a byte order mark. Without
/// UTF-16's mark it passes through, valid or not. Throws ErrorCode::bad_data for broken UTF-16.
std::string decode_user_text(std::string_view bytes);

/// In UTF-8. Empty if the bytes are not such text.
std::string from_windows_1252(std::string_view bytes);
std::string from_code_page_437(std::string_view bytes);

/// Without the spaces and the invisible marks around it.
std::string_view trimmed(std::string_view text);

/// In Unicode's composed form, NFC. macOS stores names decomposed. Bytes that are no UTF-8 stay.
std::string composed(std::string_view text);

/// The same for names that differ only in Unicode's forms, letter case or Windows' code page.
std::string folded(std::string_view text);

/// From a file or a pipe. Its errors name the file.
std::string read_user_text(const std::filesystem::path& path, size_t most_mebibytes = 1024);

}  // namespace calotype
