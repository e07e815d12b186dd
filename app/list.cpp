#include <fmt/core.h>

#include "app/commands.h"
#include "app/wording.h"
#include "calotype/core/thread_pool.h"
#include "runtime/base/files/json.h"
#include "runtime/base/machine.h"
#include "runtime/base/text.h"
#include "runtime/compute/dispatch/variants.h"

// `calotype list`: shows the kernels' variants, and which of them this machine runs.
namespace calotype::app {
namespace {

constexpr std::array gpu_kinds = {DeviceKind::cuda, DeviceKind::opencl};

void print_json() {
  Json rows = Json::array();
  for (const Variant& variant : variants()) {
    const std::string reason = unavailable_reason(variant);
    rows.push_back({{"kernel", variant.kernel},
                    {"dtype", variant.dtype},
                    {"method", variant.method},
                    {"schedule", name(variant.schedule)},
                    {"isa", name(variant.isa)},
                    {"available", reason.empty()},
                    {"reason", reason.empty() ? Json() : Json(reason)}});
  }
  const Json cpu = {{"device", "cpu"}, {"name", cpu_name()}, {"threads", threads()}};
  Json devices = Json::array({cpu});
  Json missing = Json::object();
  for (const DeviceKind kind : gpu_kinds) {
    const auto& [gpus, problem] = detail::gpus_of(kind);
    if (gpus.empty()) {
      missing[std::string(name(kind))] = problem;
    }
    for (const auto& each : gpus) {
      const detail::GpuInfo& info = each->info();
      devices.push_back({{"device", name(each->device())},
                         {"name", info.name},
                         {"memory_bytes", info.memory_bytes},
                         {"is_cpu", info.is_cpu},
                         {"available", info.problem.empty()},
                         {"reason", info.problem.empty() ? Json() : Json(info.problem)}});
    }
  }
  fmt::print("{}\n",
             dump_json({{"devices", devices}, {"missing", missing}, {"variants", rows}}, 2));
}

void print_text() {
  fmt::print("cpu: {}, {}\n", cpu_name(), counted(threads(), "thread"));
  for (const DeviceKind kind : gpu_kinds) {
    const auto& [gpus, problem] = detail::gpus_of(kind);
    if (gpus.empty()) {
      fmt::print("{}: {}\n", name(kind), problem);
    }
    for (const auto& each : gpus) {
      const detail::GpuInfo& info = each->info();
      fmt::print("{}: {}, {}{}{}\n", name(each->device()), info.name,
                 readable_bytes(info.memory_bytes), info.is_cpu ? " (a CPU)" : "",
                 info.problem.empty() ? "" : "; unusable: " + info.problem);
    }
  }
  fmt::print("\n");
  constexpr std::string_view columns = "{:<10}{:<7}{:<10}{:<9} {:<10}{}\n";
  fmt::print(columns, "kernel", "dtype", "method", "schedule", "isa", "runs here");
  for (const Variant& variant : variants()) {
    const std::string reason = unavailable_reason(variant);
    fmt::print(columns, variant.kernel, variant.dtype, variant.method, name(variant.schedule),
               name(variant.isa),
               reason.empty() ? "yes" : fmt::format("no: {}", reason.substr(0, reason.find(" ("))));
  }
}

}  // namespace

Exit run(const ListCommand& command) {
  command.json ? print_json() : print_text();
  return Exit::done;
}

}  // namespace calotype::app
