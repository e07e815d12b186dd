#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "runtime/base/text.h"
#include "runtime/compare/measure/ranking.h"
#include "runtime/compare/reports/canvas.h"
#include "runtime/compare/reports/files.h"
#include "runtime/compute/dispatch/variants.h"

// A comparison as plots.
namespace calotype::reports {
namespace {

using namespace measure;
using Measurements = std::span<const Measurement>;

constexpr double width = 860;
constexpr double margin = 16;
constexpr double line_height = 19;
constexpr Pen grid_pen{"#e4e4e4"};

/// A colour for each schedule, from Okabe and Ito's palette, and dashes for narrower vectors.
class Pens {
 public:
  explicit Pens(const Comparison& comparison) {
    if (!comparison.generator) {
      families_.assign(detail::kind_names.begin(), detail::kind_names.end());
    }
  }

  Pen of(const Candidate& candidate) {
    constexpr std::array colours = {"#000000", "#888888", "#0072b2", "#d55e00",
                                    "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
    std::string family = candidate.name;
    for (const auto& [key, value] : candidate.params) {
      family += ' ' + value;
    }
    const size_t number = std::ranges::find(families_, family) - families_.begin();
    if (number == families_.size()) {
      families_.push_back(family);
    }
    const bool is_narrow = candidate.label.find('.') == candidate.name.size() &&
                           candidate.name != "scalar" && candidate.isa != name(widest_isa());
    const bool is_narrowest = candidate.isa == "baseline" && widest_isa() == Isa::avx512;
    const char* dashes = is_narrowest ? "2 3" : "7 3";
    return {colours[number % colours.size()], 1.8, is_narrow ? dashes : "none"};
  }

 private:
  /// The candidates of a family differ only in their instruction set.
  std::vector<std::string> families_ = {"", " "};
};

std::string size_label(double size) {
  constexpr std::array raised = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  const auto whole = static_cast<uint64_t>(std::llround(size));
  if (whole < 1024 || !std::has_single_bit(whole)) {
    return readable_number(static_cast<int64_t>(whole));
  }
  const int power = std::countr_zero(whole);
  return fmt::format("2{}{}", raised[power / 10], raised[power % 10]);
}

/// About `bytes` of them.
std::string last_letters(const std::string& text, size_t bytes) {
  if (text.size() <= bytes) {
    return text;
  }
  size_t start = text.size() - bytes;
  while ((text[start] & 0xc0) == 0x80) {
    ++start;
  }
  return "…" + text.substr(start);
}

/// With its margins. Parameters can make a label long.
double room_for(const std::string& label) {
  return std::min(30 + 7.2 * static_cast<double>(label.size()), width / 2);
}

struct Range {
  double low = HUGE_VAL;
  double high = 0;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

struct Curve {
  std::string label;
  Candidate candidate;
  Data data;
  /// Elements, and GB/s.
  std::vector<Point> points = {};
};

std::vector<Curve> curves_of(Measurements sweep, const Machine& machine) {
  std::vector<Curve> curves;
  const auto add = [&](const Subject& what, const Result& result, Data data) {
    std::string label = label_of({result.candidate}, machine);
    label += data == Data::device ? ", kernel only" : "";
    auto curve = std::ranges::find(curves, label, &Curve::label);
    if (curve == curves.end()) {
      curve = curves.insert(curve, {label, result.candidate, data});
    }
    curve->points.push_back(
        {static_cast<double>(what.elements), what.bytes / time_of(result, data).median / 1e9});
  };
  for (const Measurement& measurement : sweep) {
    for (const Result& result : measurement.results) {
      if (result.verified) {
        add(measurement.subject, result, Data::host);
      }
      if (result.gpu) {
        add(measurement.subject, result, Data::device);
      }
    }
  }
  return curves;
}

/// Draws one plot below the other.
class Plots {
 public:
  explicit Plots(const Comparison& comparison) : comparison_(comparison), pens_(comparison) {
    title_ = fmt::format("{}, {}, {} caches", comparison.machine.cpu,
                         counted(comparison.machine.key.threads, "thread"),
                         comparison.cold ? "cold" : "hot");
    for (const MachineGpu& gpu : comparison.machine.gpus) {
      title_ += fmt::format("; {}", gpu.name);
    }
  }

  void add_sweep(Measurements sweep) {
    constexpr double left = 60;
    constexpr double height = 340;
    const std::vector<Curve> curves = curves_of(sweep, comparison_.machine);
    double right = width - 235;
    for (const Curve& curve : curves) {
      right = std::min(right, width - 34 - room_for(curve.label));
    }
    add_heading(sweep[0].subject.series + ": GB/s read and written; higher is faster");
    if (curves.empty()) {
      return;
    }
    const double bandwidth = comparison_.machine.bandwidth / 1e9;
    Range sizes;
    Range rates{bandwidth, bandwidth};
    for (const Curve& curve : curves) {
      for (const Point& point : curve.points) {
        sizes.include(point.x);
        rates.include(point.y);
      }
    }
    const double bottom = top_ + height;
    const LogAxis x(sizes.low, sizes.high, left, right);
    const LogAxis y(rates.low / 1.2, rates.high * 1.2, bottom, top_);
    for (const double size : x.ticks(2, 12)) {
      canvas_.line({{x(size), top_}, {x(size), bottom}}, grid_pen);
      canvas_.text({x(size), bottom + 12}, size_label(size), Anchor::middle);
    }
    for (const double rate : y.ticks(10, 12)) {
      canvas_.line({{left, y(rate)}, {right, y(rate)}}, grid_pen);
      canvas_.text({left - 6, y(rate)}, fmt::format("{:.3g}", rate), Anchor::end);
    }
    canvas_.text({(left + right) / 2, bottom + 30}, "elements in the output", Anchor::middle);

    Point key{right + 20, top_ + 8};
    const auto add_key = [&](std::string_view label) {
      canvas_.text({key.x + 34, key.y}, label);
      key.y += line_height;
    };
    const auto sample = [&] { return std::vector<Point>{key, {key.x + 28, key.y}}; };
    for (const Curve& curve : curves) {
      std::vector<Point> points;
      points.reserve(curve.points.size());
      for (const Point& point : curve.points) {
        points.push_back({x(point.x), y(point.y)});
      }
      draw(curve, points);
      draw(curve, curve.candidate.is_auto ? std::vector<Point>{{key.x + 14, key.y}} : sample());
      add_key(curve.label);
    }
    constexpr Pen memory_pen{"#444", 0.8, "1 3"};
    canvas_.line({{left, y(bandwidth)}, {right, y(bandwidth)}}, memory_pen);
    canvas_.line(sample(), memory_pen);
    add_key("a copy in memory");

    const std::vector<WinningRange> winners = winning_ranges(sweep);
    for (size_t k = 1; k < winners.size(); ++k) {
      const double at = x(static_cast<double>(winners[k].from));
      canvas_.line({{at, top_}, {at, bottom}}, {"#222", 1, "4 3"});
      canvas_.text({at, top_ - 7}, std::to_string(k), Anchor::middle, true);
    }
    top_ = std::max(bottom + 50, key.y);
    for (size_t k = 1; k < winners.size(); ++k) {
      add_line(fmt::format("Crossover {}: from {} elements, {} beats {}", k,
                           readable_number(winners[k].from), winners[k].candidate.label,
                           winners[k - 1].candidate.label));
    }
    if (winners.size() == 1) {
      add_line(
          fmt::format("No crossover: {} wins or ties at every size", winners[0].candidate.label));
    }
  }

  /// Its axis reaches over the times of all of `alike`.
  void add_case(const Measurement& measurement, Measurements alike) {
    constexpr double right = width - 110;
    const std::vector<Bar> bars = bars_of(measurement);
    double left = 215;
    for (const Bar& bar : bars) {
      left = std::max(left, room_for(bar.label));
    }
    add_heading(fmt::format("{}: median and spread{}; left is faster", measurement.subject.title,
                            comparison_.photos ? " for one" : ""));
    if (bars.empty()) {
      return;
    }
    Range times;
    for (const Measurement& each : alike) {
      for (const Bar& bar : bars_of(each)) {
        times.include(bar.timing.low);
        times.include(bar.timing.high);
      }
    }
    const LogAxis x(times.low / 1.5, times.high * 1.5, left, right);
    const double bottom = top_ + line_height * (static_cast<double>(bars.size()) - 0.5);
    for (const double seconds : x.ticks(10, 8)) {
      canvas_.line({{x(seconds), top_ - line_height / 2}, {x(seconds), bottom}}, grid_pen);
      canvas_.text({x(seconds), bottom + 10}, readable_duration(seconds), Anchor::middle);
    }
    for (const auto& [label, colour, timing, leads] : bars) {
      canvas_.text({left - 10, top_}, label, Anchor::end, leads);
      canvas_.line({{left, top_}, {right, top_}}, grid_pen);
      canvas_.line({{x(timing.low), top_}, {x(timing.high), top_}}, {colour, 3});
      canvas_.dot({x(timing.median), top_}, 4, colour);
      canvas_.text({right + 70, top_}, readable_duration(timing.median), Anchor::end, leads);
      top_ += line_height;
    }
    top_ += line_height;
  }

  std::string finish() {
    top_ += 6;
    add_line(title_);
    if (comparison_.photos) {
      add_line("Pictures from " + last_letters(comparison_.photos->folder.native(), 110));
    }
    return canvas_.finish(width, std::ceil(top_), "Schedules on " + title_);
  }

 private:
  struct Bar {
    std::string label;
    std::string_view colour;
    Timing timing;
    bool leads = false;
  };

  [[nodiscard]] std::vector<Bar> bars_of(const Measurement& measurement) {
    std::vector<Bar> bars;
    const std::vector<const Result*> best = leaders(measurement);
    for (const Result& result : measurement.results) {
      const std::string label = label_of(result, comparison_.machine);
      const std::string_view colour = pens_.of(result.candidate).colour;
      if (result.verified) {
        bars.push_back({label, colour, result.total, std::ranges::count(best, &result) > 0});
      }
      if (result.gpu) {
        bars.push_back({label + ", kernel only", colour, result.gpu->kernel});
      }
    }
    if (comparison_.photos) {
      bars.push_back({"decoding, on all threads", "#444", comparison_.photos->decoding});
      for (Bar& bar : bars) {
        for (double* seconds : {&bar.timing.low, &bar.timing.median, &bar.timing.high}) {
          *seconds /= static_cast<double>(measurement.subject.pictures);
        }
      }
    }
    return bars;
  }

  void draw(const Curve& curve, const std::vector<Point>& points) {
    Pen pen = pens_.of(curve.candidate);
    pen.dashes = curve.data == Data::device ? "7 3" : pen.dashes;
    if (!curve.candidate.is_auto && points.size() > 1) {
      canvas_.line(points, pen);
      return;
    }
    // As a line, `auto` would hide the one that it follows.
    double last = -HUGE_VAL;
    for (const Point& point : points) {
      if (point.x - last >= 10) {
        canvas_.dot(point, 3.5, pen.colour, false);
        last = point.x;
      }
    }
  }

  void add_heading(const std::string& words) {
    canvas_.text({margin, top_ + 18}, words, Anchor::start, true);
    top_ += 46;
  }

  void add_line(const std::string& words) {
    canvas_.text({margin, top_}, words);
    top_ += line_height;
  }

  const Comparison& comparison_;
  Pens pens_;
  std::string title_;
  Canvas canvas_;
  double top_ = 0;
};

}  // namespace

std::string to_svg(const Comparison& comparison, Measurements measurements) {
  Plots plots(comparison);
  if (comparison.is_sweep) {
    for (const Measurements sweep : sweeps_in(measurements)) {
      sweep.size() > 1 ? plots.add_sweep(sweep) : plots.add_case(sweep[0], sweep);
    }
  } else {
    for (const Measurement& measurement : measurements) {
      plots.add_case(measurement, comparison.photos ? measurements : std::span(&measurement, 1));
    }
  }
  return plots.finish();
}

}  // namespace calotype::reports
