#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Reads the text files that users write.
namespace calotype {

/// In UTF-8, without a byte order mark. UTF-16 is known by its mark, and other text that is no
/// UTF-8 is read in `encoding`, or without one stays as it is. Throws ErrorCode::bad_data if that
/// fails.
std::string decode_user_text(std::string_view bytes, std::string_view encoding = {});

/// The words of a refusal, for text that matters and has stayed as it was.
std::string not_unicode(std::string_view what);

/// Without the spaces and the invisible marks around it.
std::string_view trimmed(std::string_view text);

/// In Unicode's composed form, NFC. macOS stores names decomposed. Bytes that are no UTF-8 stay.
std::string composed(std::string_view text);

/// The same for names that differ only in Unicode's forms or letter case.
std::string folded(std::string_view text);

/// From a file or a pipe. Its errors name the file.
std::string read_user_text(const std::filesystem::path& path, size_t most_mebibytes = 1024,
                           std::string_view encoding = {});

}  // namespace calotype
