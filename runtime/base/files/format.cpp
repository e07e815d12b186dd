#include "runtime/base/files/format.h"

#include <algorithm>
#include <array>
#include <string>

#include "runtime/base/files/byte_reader.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

using namespace std::string_view_literals;

/// Two runs of bytes: one at the start of the file, one further on.
struct Signature {
  Format format;
  std::string_view start;
  size_t offset = 0;
  std::string_view later = {};
};

constexpr auto signatures = std::to_array<Signature>({
    {Format::jpeg, "\xff\xd8\xff"},
    {Format::png, "\x89PNG"},
    {Format::gif, "GIF87a"},
    {Format::gif, "GIF89a"},
    {Format::webp, "RIFF", 8, "WEBP"},
    {Format::tiff, "II*\0"sv},
    {Format::tiff, "MM\0*"sv},
    {Format::tiff, "II+\0"sv},
    {Format::tiff, "MM\0+"sv},
    {Format::bmp, "BM", 15, "\0\0\0"sv},
    {Format::avif, "", 4, "ftypavif"},
    {Format::avif, "", 4, "ftypavis"},
    {Format::heif, "", 4, "ftyphei"},
    {Format::heif, "", 4, "ftypmif1"},
    {Format::jpeg_xl, "", 4, "JXL \r\n"},
    {Format::jpeg_2000, "", 4, "jP  \r\n"},
});

/// "P1" to "P6", and then a width or a comment. Two letters alone would match many a text.
bool is_pnm(std::string_view text) {
  const size_t next = text.find_first_not_of(" \t\r\n", 2);
  return next != std::string_view::npos && next > 2 && text[0] == 'P' && text[1] >= '1' &&
         text[1] <= '6' && (text[next] == '#' || (text[next] >= '0' && text[next] <= '9'));
}

constexpr auto decoded_extensions =
    std::to_array<std::pair<Format, std::string_view>>({{Format::jpeg, "jpg"},
                                                        {Format::jpeg, "jpeg"},
                                                        {Format::jpeg, "jpe"},
                                                        {Format::jpeg, "jfif"},
                                                        {Format::jpeg, "mpo"},
                                                        {Format::png, "png"},
                                                        {Format::png, "apng"},
                                                        {Format::gif, "gif"},
                                                        {Format::webp, "webp"},
                                                        {Format::tiff, "tif"},
                                                        {Format::tiff, "tiff"},
                                                        {Format::bmp, "bmp"},
                                                        {Format::avif, "avif"},
                                                        {Format::pnm, "pbm"},
                                                        {Format::pnm, "pgm"},
                                                        {Format::pnm, "ppm"},
                                                        {Format::pnm, "pnm"}});

constexpr auto other_extensions = std::to_array<std::string_view>(
    {"heic", "heif", "jxl", "jp2", "tga", "arw", "cr2", "cr3", "dng", "nef", "orf", "raf", "rw2"});

}  // namespace

std::string_view name(Format format) {
  constexpr auto names =
      std::to_array<std::string_view>({"unknown", "JPEG", "PNG", "GIF", "WebP", "TIFF", "BMP",
                                       "HEIF", "AVIF", "JPEG XL", "JPEG 2000", "PNM"});
  return names[static_cast<size_t>(format)];
}

Format format_of(std::span<const uint8_t> head) {
  const std::string_view text = text_of(head);
  // Some writers put the general brand first, and AVIF's own among those that follow.
  if (text.find("ftypmif1") == 4 &&
      text.substr(0, head[3]).find("avif") != std::string_view::npos) {
    return Format::avif;
  }
  for (const Signature& signature : signatures) {
    if (text.starts_with(signature.start) && text.size() >= signature.offset &&
        text.substr(signature.offset).starts_with(signature.later)) {
      return signature.format;
    }
  }
  return is_pnm(text) ? Format::pnm : Format::unknown;
}

Format format_of_file(const std::filesystem::path& path) {
  constexpr size_t longest_signature = 32;
  try {
    FileSource file(path);
    return format_of(ByteReader(file, longest_signature).head());
  } catch (const Error&) {
    return Format::unknown;
  }
}

bool has_extension(std::string_view file_name, std::span<const std::string_view> extensions) {
  const size_t dot = file_name.rfind('.');
  if (dot == std::string_view::npos) {
    return false;
  }
  std::string extension(file_name.substr(dot + 1));
  for (char& letter : extension) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return std::ranges::find(extensions, extension) != extensions.end();
}

bool has_image_extension(std::string_view file_name) {
  const auto names_it = [&](const auto& pair) {
    return has_extension(file_name, {&pair.second, 1});
  };
  return std::ranges::any_of(decoded_extensions, names_it) ||
         has_extension(file_name, other_extensions);
}

bool is_misnamed(std::string_view file_name, Format format) {
  const auto names_it = [&](const auto& pair) {
    return pair.first == format && has_extension(file_name, {&pair.second, 1});
  };
  return has_image_extension(file_name) && std::ranges::none_of(decoded_extensions, names_it);
}

}  // namespace calotype
