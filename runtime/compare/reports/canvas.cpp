#include "runtime/compare/reports/canvas.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "runtime/compare/reports/escaping.h"

namespace calotype::reports {

void Canvas::line(const std::vector<Point>& points, const Pen& pen) {
  body_ += fmt::format(
      R"(<polyline fill="none" stroke="{}" stroke-width="{}" stroke-dasharray="{}" points=")",
      pen.colour, pen.width, pen.dashes);
  for (const auto [x, y] : points) {
    body_ += fmt::format("{:.1f},{:.1f} ", x, y);
  }
  body_ += "\"/>\n";
}

void Canvas::dot(Point centre, double radius, std::string_view colour, bool filled) {
  body_ += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{}\" stroke=\"{}\" fill=\"{}\"/>\n",
                       centre.x, centre.y, radius, colour, filled ? colour : "none");
}

void Canvas::text(Point at, std::string_view words, Anchor anchor, bool bold) {
  constexpr std::array anchors = {"start", "middle", "end"};
  body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\"{}>{}</text>\n", at.x,
                       at.y + 4, anchors[static_cast<size_t>(anchor)],
                       bold ? " font-weight=\"bold\"" : "", as_markup(words));
}

std::string Canvas::finish(double width, double height, std::string_view title) const {
  // Its own white ground keeps it readable on a dark page.
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#222">)"
      "\n<title>{2}</title>\n<rect width=\"{0}\" height=\"{1}\" fill=\"#fff\"/>\n{3}</svg>\n",
      width, height, as_markup(title), body_);
}

LogAxis::LogAxis(double low, double high, double from, double to)
    : low_(low < high ? low : low / 2), high_(low < high ? high : high * 2), from_(from), to_(to) {}

double LogAxis::operator()(double value) const {
  return std::lerp(from_, to_, std::log(value / low_) / std::log(high_ / low_));
}

std::vector<double> LogAxis::ticks(int base, size_t most) const {
  const auto exponent = [&](double value) {
    return static_cast<int>(std::floor(std::log(value) / std::log(base)));
  };
  const auto multiples = [&](const std::vector<double>& factors, int step) {
    std::vector<double> values;
    for (int power = exponent(low_) - 1; power <= exponent(high_) + 1; ++power) {
      for (const double factor : factors) {
        const double value = factor * std::pow(base, power);
        if (power % step == 0 && value >= low_ && value <= high_) {
          values.push_back(value);
        }
      }
    }
    return values;
  };
  std::vector<double> values =
      multiples(base == 10 ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0}, 1);
  for (int step = 1; values.size() > most; ++step) {
    values = multiples({1}, step);
  }
  return values.size() >= 2 ? values : std::vector{low_, high_};
}

}  // namespace calotype::reports
