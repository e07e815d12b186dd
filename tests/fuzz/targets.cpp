#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "runtime/base/files/hash.h"
#include "runtime/base/files/user_text.h"
#include "runtime/codecs/decoder.h"
#include "runtime/codecs/exif.h"
#include "runtime/kernels/array_files/wav_samples.h"
#include "runtime/plan/recipes.h"
#include "runtime/sources/path_list.h"
#include "runtime/store/formats/journal.h"
#include "runtime/store/options/model_config.h"
#include "runtime/store/options/recipe_json.h"
#include "tests/fuzz/fuzz.h"

namespace calotype::fuzz {

std::string as_file(std::string_view input) {
  static const Descriptor file(memfd_create("input", 0));
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  require(ftruncate(file.get(), 0) == 0);
  write_at(file, 0, bytes_of(input), path);
  return path;
}

namespace {

void exif(std::string_view input) {
  const int orientation = exif_orientation(bytes_of(input)).value_or(1);
  require(orientation >= 1 && orientation <= 8);
}

/// A decoder that succeeds has written every pixel, whatever was there before.
void image(std::string_view input) {
  const auto decode = [input](uint8_t before, const Extras& extras) {
    MemorySource source(bytes_of(input));
    ByteReader file(source, ByteReader::header_chunk);
    const std::unique_ptr<Decoder> decoder = open_image(file, Luma::bt601, Wanted::color);
    decoder->keep(extras);
    const ImageHeader& header = decoder->header();
    require(header.width > 0 && header.height > 0);
    if (int64_t{header.width} * header.height > 1 << 16 || header.working_bytes > 1 << 22) {
      throw Error(ErrorCode::too_large, "too slow to fuzz");
    }
    std::vector<uint8_t> pixels(size_t{1} * header.width * header.height * header.pixel_bytes(),
                                before);
    decoder->decode({pixels.data(), header.width, header.height, header.pixel_bytes()});
    return pixels;
  };
  constexpr std::array<Extras, 4> choices = {
      {{}, {true, true}, {.sixteen_bits = true}, {.alpha = true}}};
  const Extras& extras = choices.at(hash_of(bytes_of(input)) % choices.size());
  const std::vector<uint8_t> first = decode(0, extras);
  require(first == decode(255, extras));
}

void config(std::string_view input) {
  Json parsed;
  try {
    parsed = parse_json(input);
  } catch (const Json::exception&) {
    return;
  }
  const Recipe recipe = recipe_from_config(parsed);
  require(recipe_from_json(recipe_to_json(recipe)) == recipe);
  Plan plan({333, 250}, recipe.channels());
  frame(plan, recipe);
  require(plan.width() == recipe.width && plan.height() == recipe.height);
}

void index(std::string_view input) {
  const Index parsed = parse_index(input);
  for (const Record& record : parsed.rows) {
    dump_json(record_to_json(record));
  }
  classes_in(parsed);
  const Recipe recipe = recipe_in(parsed);
  require(recipe.row_bytes() > 0);
  require(recipe_from_json(parse_json(dump_json(recipe_to_json(recipe)))) == recipe);
}

/// As it is, and with right checksums, which a fuzzer would never hit on.
void journal(std::string_view input) {
  std::string checked;
  for (std::string_view rest = input; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    checked += to_hex(hash_of(bytes_of(line))) + ' ' + std::string(line) + '\n';
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  for (const std::string_view text : {input, std::string_view(checked)}) {
    MemorySource all(bytes_of(text));
    const Journal whole = parse_journal(all);
    MemorySource start(bytes_of(text.substr(0, whole.good_bytes)));
    const Journal good_part = parse_journal(start);
    require(good_part.good_bytes == whole.good_bytes &&
            good_part.index.rows.size() == whole.index.rows.size());
    for (size_t row = 0; row < whole.index.rows.size(); ++row) {
      require(good_part.index.rows[row] == whole.index.rows[row]);
    }
  }
}

void list(std::string_view input) {
  for (const std::string& line : lines_of_list(decode_user_text(input))) {
    require(spellings_of(line).front() == line);
    for (const std::string& spelling : spellings_of(line)) {
      require(!spelling.empty() && spelling.find('\0') == std::string::npos);
    }
  }
}

/// The samples lie inside the file, and come back whole from a file written in their format.
void wav(std::string_view input) {
  if (!is_wav(bytes_of(input))) {
    return;
  }
  const auto [format, offset, size] = read_wav_layout(bytes_of(input));
  require(offset <= input.size() && size <= input.size() - offset);
  const int64_t frames = static_cast<int64_t>(size) / format.frame_bytes();
  const auto stored = bytes_of(input).subspan(offset, frames * format.frame_bytes());
  std::vector<uint8_t> samples(2 * stored.size() + 1);
  std::vector<uint8_t> again(stored.size());
  decode_samples(format, stored, samples.data());
  encode_samples(format, samples.data(), again);
  // mu-law has two zeros.
  require(format.coding == WavCoding::mu_law || std::ranges::equal(stored, again));
  const std::string header = make_wav_header(format, frames);
  const WavLayout written = read_wav_layout(bytes_of(header + std::string(text_of(again))));
  require(written.data_size == again.size() && make_wav_header(written.format, frames) == header);
}

}  // namespace
}  // namespace calotype::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace calotype;
  static const auto target = [] {
    const std::map<std::string, void (*)(std::string_view)> targets = {
        {"exif", fuzz::exif},       {"image", fuzz::image},   {"index", fuzz::index},
        {"journal", fuzz::journal}, {"list", fuzz::list},     {"npy", fuzz::npy},
        {"jpeg", fuzz::jpeg},       {"png", fuzz::png},       {"wav", fuzz::wav},
        {"config", fuzz::config},   {"pnm", fuzz::image},     {"tar", fuzz::archive},
        {"zip", fuzz::archive},     {"labels", fuzz::labels}, {"braces", fuzz::braces}};
    const char* name = std::getenv("CALOTYPE_FUZZ");
    return targets.at(name == nullptr ? "" : name);
  }();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    fuzz::require(error.code() == ErrorCode::bad_data || error.code() == ErrorCode::too_large);
  }
  return 0;
}
