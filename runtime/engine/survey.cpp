#include "runtime/engine/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>

#include "runtime/base/files/failures.h"
#include "runtime/base/interruption.h"
#include "runtime/base/option_error.h"
#include "runtime/codecs/decoder.h"
#include "runtime/compute/dispatch/variants.h"
#include "runtime/execute/samples.h"

namespace calotype {
namespace {

constexpr int64_t most_surveyed = 16;
/// A larger picture would cost more memory than a look is worth.
constexpr int64_t most_surveyed_pixels = 64'000'000;

// A lossy file of a gray or plain picture is a little off.
constexpr int level_slack = 4;

/// Whether a picture with alpha shows something, but nothing once that is dropped, or over white.
bool is_blanked(const ImageView& picture, bool is_over_white) {
  const int colors = picture.channels - 1;
  const auto shown = [&](const uint8_t* pixel, int c) {
    return static_cast<int>(is_over_white ? laid_over(pixel[c], pixel[colors]) : pixel[c]);
  };
  bool varies = false;
  for (int y = 0; y < picture.height; ++y) {
    for (const uint8_t* pixel = picture.row(y); pixel < picture.row(y) + picture.row_bytes();
         pixel += picture.channels) {
      for (int c = 0; c <= colors; ++c) {
        if (c < colors && std::abs(shown(pixel, c) - shown(picture.data, c)) > level_slack) {
          return false;
        }
        varies |= std::abs(pixel[c] - picture.data[c]) > level_slack;
      }
    }
  }
  return varies;
}

/// A photo with a palette has many entries, and few equal neighbours.
bool is_like_a_mask(std::span<const uint8_t> indices) {
  std::bitset<256> used;
  size_t changes = 0;
  for (size_t k = 0; k < indices.size(); ++k) {
    used.set(indices[k]);
    changes += k > 0 && indices[k] != indices[k - 1] ? 1 : 0;
  }
  return used.count() <= 32 || 10 * changes < indices.size();
}

std::span<const uint8_t> bytes_in(const ImageView& picture) {
  return {picture.data, picture.row_bytes() * picture.height};
}

bool has_colors(const ImageView& picture) {
  const std::span<const uint8_t> rgb = bytes_in(picture);
  for (size_t k = 0; picture.channels == 3 && k < rgb.size(); k += 3) {
    if (std::abs(rgb[k] - rgb[k + 1]) > level_slack ||
        std::abs(rgb[k + 2] - rgb[k + 1]) > level_slack) {
      return true;
    }
  }
  return false;
}

/// How many files gave each answer to one question, and the first that said yes.
struct Answers {
  size_t yes = 0;
  size_t no = 0;
  int64_t example = 0;

  void add(bool holds, int64_t file) {
    example = holds && yes == 0 ? file : example;
    ++(holds ? yes : no);
  }
};

class Surveyor {
 public:
  explicit Surveyor(SurveyQuestions questions) : asks_(questions) {}

  [[nodiscard]] bool has_questions() const {
    return asks_.depth || asks_.alpha || asks_.white || asks_.masks || asks_.color;
  }

  void look_at(ByteSource& source, int64_t file) {
    const ImageHeader header = open(source, {.alpha = true}).header();
    if (int64_t{header.width} * header.height > most_surveyed_pixels) {
      return;
    }
    const bool has_alpha = header.decoded_channels % 2 == 0;
    ++readable_;
    if (asks_.depth && header.bit_depth == 16) {
      dim_.add(are_dim(bytes_in(decode(source, {}))), file);
      asks_.depth = dim_.no == 0;
    }
    if ((asks_.alpha || asks_.white) && has_alpha && blanked_.no < 3) {
      const ImageView picture = decode(source, {.alpha = true});
      blanked_.add(is_blanked(picture, asks_.white), file);
      is_bright_ = blanked_.example == file ? asks_.white || picture.data[0] > 127 : is_bright_;
    }
    if (asks_.masks) {
      masks_.add(header.color == "palette" && !header.has_gray_ramp && !has_alpha &&
                     header.format != Format::gif &&
                     is_like_a_mask(bytes_in(decode(source, {.indices = true}))) &&
                     has_colors(decode(source, {})),
                 file);
      asks_.masks = masks_.no == 0;
    }
    if (asks_.color && !header.color.starts_with("gray")) {
      colored_.add(has_colors(decode(source, {}, 8)), file);
      asks_.color = colored_.yes == 0 && colored_.no < 4;
    }
  }

  [[nodiscard]] bool conclude(const Catalog& catalog) const {
    const auto name = [&](int64_t file) { return catalog.path(file).native(); };
    if (asks_.depth && (dim_.yes > 1 || 2 * dim_.yes > readable_)) {
      throw dim_samples(name(dim_.example));
    }
    if (blanked_.yes > 2 || 2 * blanked_.yes > readable_) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("would be blank {}; {} shows the picture, and {} goes on",
                              asks_.white ? "over white" : "without its alpha",
                              option_words("alpha", is_bright_ ? "black" : "white"),
                              option_words("alpha", "drop")))
          .about(name(blanked_.example));
    }
    if (asks_.masks && masks_.yes > 0) {
      throw palette_masks(name(masks_.example));
    }
    return colored_.yes > 0;
  }

 private:
  Decoder& open(ByteSource& source, const Extras& extras) {
    decoder_.reset();
    reader_.open(source);
    decoder_ = open_image(reader_, Luma::bt601, Wanted::color);
    decoder_->keep(extras);
    return *decoder_;
  }

  ImageView decode(ByteSource& source, const Extras& extras, int reduction = 1) {
    Decoder& decoder = open(source, extras);
    reduction = reduction > 1 && decoder.reduce(reduction) ? reduction : 1;
    const ImageHeader& header = decoder.header();
    const MutableImageView picture =
        buffer_.reshape((header.width + reduction - 1) / reduction,
                        (header.height + reduction - 1) / reduction, header.pixel_bytes());
    if (decoder.fast_path_bytes() == 0 ||
        decoder.decode_fast({picture, {}, widest_isa(), workspace_}) == DecodePath::library) {
      decoder.decode(picture);
    }
    return picture;
  }

  SurveyQuestions asks_;
  ByteReader reader_{ByteReader::header_chunk};
  std::unique_ptr<Decoder> decoder_;
  ImageBuffer buffer_;
  ImageBuffer workspace_;
  size_t readable_ = 0;
  Answers dim_;
  Answers blanked_;
  bool is_bright_ = false;
  Answers masks_;
  Answers colored_;
};

}  // namespace

Error dim_samples(std::string_view file) {
  return Error(ErrorCode::invalid_argument,
               fmt::format("its 16-bit samples stay under 16,384, so 8 bits would be nearly black; "
                           "{} keeps them, and {} goes on",
                           option_words("depth", "16"), option_words("depth", "8")))
      .about(file);
}

Error palette_masks(std::string_view file) {
  return Error(ErrorCode::invalid_argument,
               fmt::format("looks like a mask with a palette; {} keeps its labels, and {} or {} "
                           "takes its colours",
                           option_words("color", "index"), option_words("color", "rgb"),
                           option_words("color", "gray")))
      .about(file);
}

bool survey(const Catalog& catalog, SurveyQuestions questions) {
  std::unique_ptr<ByteSource> source;
  Surveyor surveyor(questions);
  const int64_t files = std::min(catalog.size(), most_surveyed);
  for (int64_t k = 0; k < files && surveyor.has_questions(); ++k) {
    stop_if_interrupted();
    const int64_t file = k * catalog.size() / files;
    const auto look = [&] {
      source.reset();
      source = catalog.open(file);
      retry_while_scarce([&] { surveyor.look_at(*source, file); });
    };
    fault_in_image(look, [&] { return catalog.path(file).native(); });
  }
  return surveyor.conclude(catalog);
}

bool survey(const Listing& listing, SurveyQuestions questions) {
  // A compressed tar gives only its first members quickly.
  const std::vector<uint32_t> order = listing.stream_order();
  if (order.empty()) {
    return survey(static_cast<const Catalog&>(listing), questions);
  }
  Listing first;
  first.sources = listing.sources;
  for (int64_t k = 0; k < std::min(listing.size(), most_surveyed); ++k) {
    first.entries.push_back(listing.entries[order[k]]);
  }
  const bool has_color = survey(static_cast<const Catalog&>(first), questions);
  for (const Source& source : listing.sources) {
    source.archive ? source.archive->close_stream() : void();
  }
  return has_color;
}

}  // namespace calotype
