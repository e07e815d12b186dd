#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/compare/measure/ranking.h"
#include "runtime/compare/reports/escaping.h"
#include "runtime/compare/reports/files.h"
#include "runtime/compute/dispatch/variants.h"

// A comparison as CSV.
namespace calotype::reports {
namespace {

using namespace measure;
using Fields = std::vector<std::pair<std::string_view, std::string>>;

/// Empty for 0, which no time is.
std::string number(double value) {
  return value > 0 ? fmt::format("{:.6g}", value) : "";
}

Device device_of(const Result& result) {
  return result.picked.empty() ? result.candidate.device
                               : device_for(parse_schedule(result.picked).kind);
}

std::string params_of(const Candidate& candidate) {
  std::string words;
  for (const auto& [key, value] : candidate.params) {
    words += fmt::format("{}{}={}", words.empty() ? "" : " ", key, value);
  }
  return words;
}

Fields fields_of(const Comparison& comparison, const Measurement& measurement,
                 const Result& result) {
  const Subject& subject = measurement.subject;
  const std::vector<const Result*> best = leaders(measurement);
  const std::string_view rank = best.size() == 1 ? "winner" : "tie";
  const GpuTimes steps = result.gpu.value_or(GpuTimes());
  const MachineGpu* gpu = comparison.machine.find_gpu(device_of(result));
  const std::optional<Photos>& photos = comparison.photos;
  return {{"kernel", subject.kernel},
          {"dtype", subject.dtype},
          {"size", std::to_string(subject.elements)},
          {"filter", subject.filter},
          {"schedule", result.candidate.name},
          {"isa", result.candidate.isa},
          {"picked", result.picked},
          {"verified", result.verified ? "true" : "false"},
          {"seconds", number(result.total.median)},
          {"low_seconds", number(result.total.low)},
          {"high_seconds", number(result.total.high)},
          {"samples", std::to_string(result.total.samples)},
          {"gb_per_second",
           result.total.samples > 0 ? number(subject.bytes / result.total.median / 1e9) : ""},
          {"rank", std::string(std::ranges::count(best, &result) > 0 ? rank : "")},
          {"first_call_seconds", number(steps.first_call)},
          {"upload_seconds", number(steps.upload.median)},
          {"kernel_seconds", number(steps.kernel.median)},
          {"download_seconds", number(steps.download.median)},
          {"decode_seconds", number(photos ? photos->decoding.median : 0)},
          {"baseline_seconds", number(result.earlier ? result.earlier->total.median : 0)},
          {"cache", comparison.cold ? "cold" : "hot"},
          {"threads", std::to_string(subject.threads)},
          {"device",
           gpu == nullptr ? comparison.machine.cpu : gpu->name + (gpu->is_cpu ? " (a CPU)" : "")},
          {"case", subject.title},
          {"images", photos ? photos->folder.native() : ""},
          {"params", params_of(result.candidate)},
          {"error", result.error},
          {"difference", result.difference},
          {"race", result.race},
          {"needs", result.coverage ? result.coverage->needs : ""}};
}

}  // namespace

std::string to_csv(const Comparison& comparison) {
  std::vector<std::string_view> names;
  for (const auto& field : fields_of(comparison, {}, {})) {
    names.push_back(field.first);
  }
  std::string text = fmt::format("{}\n", fmt::join(names, ","));
  for (const Measurement& measurement : comparison.measurements) {
    for (const Result& result : measurement.results) {
      for (const auto& field : fields_of(comparison, measurement, result)) {
        text += as_csv_field(field.second) + ',';
      }
      text.back() = '\n';
    }
  }
  return text;
}

}  // namespace calotype::reports
