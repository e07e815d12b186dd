// A profile as JSON.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "calotype/core/error.h"
#include "runtime/compute/dispatch/profile.h"

namespace calotype {
namespace {

using Json = nlohmann::ordered_json;

void require(bool condition, const std::string& problem) {
  if (!condition) {
    throw Error(ErrorCode::bad_data, problem);
  }
}

constexpr const char* damaged = "it is damaged";

/// Up to 2^62, so that it also fits an integer.
double amount_from(const Json& value) {
  const auto amount = value.get<double>();
  require(amount >= 0 && amount <= 0x1p62, damaged);
  return amount;
}

Schedule schedule_from(const Json& value, Variants group, ScheduleKind last_allowed) {
  const auto is_named = [&](const Variant& variant) {
    return variant.schedule <= last_allowed && value == name(schedule_of(variant));
  };
  const auto found = std::ranges::find_if(group, is_named);
  require(found != group.end() && unavailable_reason(*found).empty(), damaged);
  return schedule_of(*found);
}

void read_kernel(const Json& entry, Profile& profile) {
  const Variants group =
      variants_of(entry.at("kernel").get<std::string>(), entry.at("dtype").get<std::string>(),
                  entry.at("method").get<std::string>());
  require(!group.empty() && entry.at("sizes").is_array(), damaged);
  std::vector<TunedSize>& sizes = profile.sizes(group);
  for (const Json& row : entry.at("sizes")) {
    const TunedSize size{
        static_cast<int64_t>(amount_from(row.at(0))),
        schedule_from(row.at(1), group, ScheduleKind::parallel), amount_from(row.at(2)),
        schedule_from(row.at(3), group, ScheduleKind::simd), amount_from(row.at(4))};
    require(size.bytes > (sizes.empty() ? 0 : sizes.back().bytes), damaged);
    sizes.push_back(size);
  }
}

TunedGpu gpu_from(const Json& gpu) {
  require(gpu.at("kind") == "cuda" || gpu.at("kind") == "opencl", damaged);
  require(amount_from(gpu.at("bytes_per_second")) > 0, damaged);
  return {gpu.at("kind") == "cuda" ? DeviceKind::cuda : DeviceKind::opencl,
          gpu.at("name").get<std::string>(),
          static_cast<int64_t>(amount_from(gpu.at("memory_bytes"))),
          amount_from(gpu.at("start_seconds")),
          amount_from(gpu.at("trip_seconds")),
          amount_from(gpu.at("bytes_per_second"))};
}

}  // namespace

std::string profile_to_text(const Profile& profile) {
  Json head = {{"version", profile_version},
               {"cpu", profile.key.cpu},
               {"threads", profile.key.threads},
               {"build", profile.key.build},
               {"gpu", nullptr}};
  if (const std::optional<TunedGpu>& gpu = profile.gpu) {
    head["gpu"] = {
        {"kind", name(gpu->kind)},           {"name", gpu->name},
        {"memory_bytes", gpu->memory_bytes}, {"start_seconds", gpu->start_seconds},
        {"trip_seconds", gpu->trip_seconds}, {"bytes_per_second", gpu->bytes_per_second}};
  }
  // By hand from here, for a line to each size and no idle digits.
  std::string text = head.dump();
  text.back() = ',';
  text += "\n\"kernels\":[";
  for (const Variants group : variant_groups()) {
    if (profile.sizes(group).empty()) {
      continue;
    }
    text += fmt::format("\n{{\"kernel\":\"{}\",\"dtype\":\"{}\",\"method\":\"{}\",\"sizes\":[",
                        group[0].kernel, group[0].dtype, group[0].method);
    for (const TunedSize& size : profile.sizes(group)) {
      text += fmt::format("\n[{},\"{}\",{:.3g},\"{}\",{:.3g}],", size.bytes, name(size.best),
                          size.seconds, name(size.alone), size.gpu_seconds);
    }
    text.back() = ']';
    text += "},";
  }
  if (text.back() == ',') {
    text.pop_back();
  }
  return text + "]}\n";
}

Profile profile_from_text(const std::string& text, const ProfileKey& key) {
  try {
    // Copying a deep nest would overflow the stack.
    const Json json = Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
      require(depth < 16, damaged);
      return true;
    });
    const auto version = json.at("version").get<int>();
    require(version == profile_version,
            fmt::format("it has version {}, and this release reads {}", version, profile_version));
    require(json.at("build") == key.build, "it was measured with other kernels");
    require(json.at("cpu") == key.cpu, "it was measured on another CPU");
    require(json.at("threads") == key.threads, "it was measured on another number of threads");
    Profile profile;
    profile.key = key;
    if (!json.at("gpu").is_null()) {
      profile.gpu = gpu_from(json.at("gpu"));
    }
    require(json.at("kernels").is_array(), damaged);
    for (const Json& entry : json.at("kernels")) {
      read_kernel(entry, profile);
    }
    return profile;
  } catch (const Json::exception&) {
    throw Error(ErrorCode::bad_data, damaged);
  }
}

}  // namespace calotype
