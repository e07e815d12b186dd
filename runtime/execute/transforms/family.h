#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/base/files/json.h"
#include "runtime/base/random.h"
#include "runtime/plan/plan.h"

// What a family of transforms is made of. Each family has one file, with a table of its kinds. A
// kind reads its description, makes its random choices with torchvision's distributions, and adds
// its operations to a plan.
namespace calotype {

using transforms::Range;

/// Throws ErrorCode::invalid_argument with the rule unless it holds.
void require_that(bool holds, std::string_view rule);

/// A transform's description. Its methods throw for numbers that cannot be right.
class Members {
 public:
  explicit Members(const Json& description) : description_(description) {}

  template <typename Value>
  [[nodiscard]] Value get(const char* name) const {
    return description_.at(name).get<Value>();
  }
  [[nodiscard]] const Json& operator[](const char* name) const { return description_.at(name); }
  /// Beyond an int, it stops at the limit.
  [[nodiscard]] int whole(const char* name) const;
  [[nodiscard]] Size size() const;
  [[nodiscard]] double probability() const;
  [[nodiscard]] Range range(const char* name, double least, double most) const;
  [[nodiscard]] Filter filter() const;
  [[nodiscard]] bool is_v1() const { return whole("version") == 0; }
  /// Of "fill" and "mask_fill". A fill of 255 is white in 16-bit samples too.
  [[nodiscard]] Background background(DType samples) const;

 private:
  const Json& description_;
};

/// What the transforms so far have made of the picture. The steps on values only add to the
/// normaliser, so what follows them must give the same result before its table as after it.
struct Chain {
  Normaliser normaliser;
  /// Whether the channels have been put first.
  bool is_tensor = false;
  /// Whether a sample of 0 no longer gives 0.
  bool is_normalized = false;
  bool is_erased = false;
  /// Inside a RandomApply.
  bool is_optional = false;
  /// False while a list is only checked, and may yet get 16-bit samples.
  bool knows_depth = true;
  /// Why the latest transform cannot run here; empty if it can.
  std::string_view obstacle = {};

  void block_if(bool is_blocked, std::string_view reason) {
    obstacle = obstacle.empty() && is_blocked ? reason : obstacle;
  }
  [[nodiscard]] bool has_floats() const { return is_float(normaliser.dtype()); }
  /// For a transform that only gives its library's result on whole samples.
  void block_if_on_floats(bool matters = true);
};

/// What one transform works with, for one picture.
struct Draws {
  Plan& plan;
  RandomStream random;
  /// An object that receives the choices, or null.
  Json* record = nullptr;

  template <typename Value>
  void note(const char* name, const Value& value) const {
    if (record != nullptr) {
      (*record)[name] = value;
    }
  }

  /// These two note what they draw.
  bool toss(double p);
  Region place(int width, int height);
  void note_box(const Region& box) const;

  double number(const Range& range) {
    return random.between(static_cast<float>(range.low), static_cast<float>(range.high));
  }
  /// Two sides with a random share of the area, whose quotient is a random ratio.
  std::pair<int, int> sides(const Range& scale, const Range& ratio);
};

/// How often torchvision draws a box before it gives up.
inline constexpr int box_tries = 10;

/// Halves go to the even number, as in Python.
int rounded(double value);

using TransformStep = std::function<void(Draws&)>;

enum Trait : uint8_t {
  /// A mask must move with them.
  moves_pixels = 1,
  /// It makes new values, which on a tensor torchvision rounds in another way.
  computes_pixels = 2,
  makes_tensor = 4,
  needs_tensor = 8,
  /// It gives samples, and the same ones each time, so a cache may keep them.
  is_fixed = 16,
};

struct TransformKind {
  std::string_view name;
  int traits;
  TransformStep (*make)(const Members& given, Chain& chain);
};

using Family = std::span<const TransformKind>;

Family crop_transforms();
Family color_transforms();
Family auto_augment_transforms();
Family value_transforms();
Family own_transforms();

}  // namespace calotype
