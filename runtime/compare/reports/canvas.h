#pragma once

#include <string>
#include <string_view>
#include <vector>

// The SVG that the plots are made of.
namespace calotype::reports {

struct Point {
  double x;
  double y;
};

struct Pen {
  std::string_view colour;
  double width = 1;
  /// SVG's stroke-dasharray.
  std::string_view dashes = "none";
};

enum class Anchor { start, middle, end };

class Canvas {
 public:
  void line(const std::vector<Point>& points, const Pen& pen);
  /// A ring, unless `filled`.
  void dot(Point centre, double radius, std::string_view colour, bool filled = true);
  /// `at` is level with the middle of the letters.
  void text(Point at, std::string_view words, Anchor anchor = Anchor::start, bool bold = false);

  [[nodiscard]] std::string finish(double width, double height, std::string_view title) const;

 private:
  std::string body_;
};

/// Maps positive values to coordinates, by their logarithms.
class LogAxis {
 public:
  /// `low` goes to `from`, and `high` to `to`.
  LogAxis(double low, double high, double from, double to);

  double operator()(double value) const;

  /// About `most` round values or fewer, and at least two: powers of two or of ten where there is
  /// room.
  [[nodiscard]] std::vector<double> ticks(int base, size_t most) const;

 private:
  double low_;
  double high_;
  double from_;
  double to_;
};

}  // namespace calotype::reports
