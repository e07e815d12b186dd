#include "runtime/store/inspect/bitmap_font.h"

#include <algorithm>
#include <string>

#include "runtime/base/text.h"

namespace calotype {
namespace {

/// From the space on, and then the box. Each has seven rows of five dots, as digits of base 32.
constexpr std::string_view glyphs =
    "0000000 4444404 AA00000 AAVAVAA 4FKE5U4 OP248J3 CIK8LID 4400000 "
    "2488842 8422248 04LEL40 044V440 0000448 000V000 00000CC 11248GG "
    "EHJLPHE 4C4444E EH1248V U11E11U 26AIV22 VGU11HE 68GUHHE V124888 "
    "EHHEHHE EHHF12C 0040040 0040448 248G842 00V0V00 8421248 EH12404 "
    "EHNLNGE EHHVHHH UHHUHHU EHGGGHE UHHHHHU VGGUGGV VGGUGGG EHGNHHF "
    "HHHVHHH E44444E 72222IC HIKOKIH GGGGGGV HRLLHHH HPLJHHH EHHHHHE "
    "UHHUGGG EHHHLID UHHUKIH FGGE11U V444444 HHHHHHE HHHHHA4 HHHLLRH "
    "HHA4AHH HHA4444 V1248GV E88888E GG84211 E22222E 4AH0000 000000V "
    "8400000 00E1FHF GGUHHHU 00FGGGF 11FHHHF 00EHVGE 698S888 0FHHF1E "
    "GGUHHHH 40C444E 20622IC GGIKOKI C44444E 00QLLLL 00UHHHH 00EHHHE "
    "0UHHUGG 0FHHF11 00MPGGG 00FGE1U 88S8896 00HHHHF 00HHHA4 00HHLLA "
    "00HA4AH 0HHHF1E 00V248V 2448442 4444444 8442448 008L200 0VHHHV0 ";
constexpr char box_glyph = 127;

void draw_glyph(const MutableImageView& line, int left, char letter) {
  for (int y = 0; y < letter_height; ++y) {
    const char digit = glyphs[(letter - ' ') * (letter_height + 1) + y];
    const int dots = digit <= '9' ? digit - '0' : digit - 'A' + 10;
    for (int x = 0; x < letter_width - 1; ++x) {
      if ((dots << x & 16) != 0) {
        std::fill_n(line.row(y) + ptrdiff_t{left + x} * line.channels, line.channels, 0);
      }
    }
  }
}

}  // namespace

void write_letters(const MutableImageView& line, std::string_view text) {
  std::string letters;
  for (; !text.empty(); text.remove_prefix(std::max<size_t>(utf8_length(text), 1))) {
    const auto byte = static_cast<uint8_t>(text[0]);
    letters += byte >= ' ' && byte <= '~' ? text[0] : box_glyph;
  }
  const size_t room = line.width / letter_width;
  if (letters.size() > room) {
    letters.replace(room - 2, std::string::npos, "..");
  }
  for (int k = 0; k < std::ssize(letters); ++k) {
    draw_glyph(line, k * letter_width, letters[k]);
  }
}

}  // namespace calotype
