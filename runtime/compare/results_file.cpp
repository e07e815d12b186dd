#include "runtime/compare/results_file.h"

#include <fmt/core.h>

#include "runtime/base/files/file.h"
#include "runtime/base/files/json.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/text.h"
#include "runtime/compare/changes.h"
#include "runtime/compare/measure/ranking.h"
#include "runtime/compute/dispatch/variants.h"

namespace calotype::measure {
namespace {

Json case_json(const Subject& subject) {
  return {{"kernel", subject.kernel},
          {"dtype", subject.dtype},
          {"size", subject.elements},
          {"shape", subject.shape}};
}

void add_candidate(Json& entry, const Candidate& candidate) {
  entry["schedule"] = candidate.name;
  entry["isa"] = candidate.isa;
  entry["params"] = Json::object();
  for (const auto& [key, value] : candidate.params) {
    entry["params"][key] = name_to_json(value);
  }
}

void add_findings(Json& entry, const Result& result) {
  for (const auto& [member, words] : {std::pair("picked", &result.picked),
                                      {"error", &result.error},
                                      {"difference", &result.difference},
                                      {"race", &result.race},
                                      {"cannot_win", &result.bar}}) {
    if (!words->empty()) {
      entry[member] = printable_lines(*words);
    }
  }
  if (const std::optional<Coverage>& coverage = result.coverage; coverage && result.verified) {
    entry.update({{"checked_sizes", coverage->checked_sizes},
                  {"refused_sizes", coverage->refused_sizes},
                  {"checked_with", coverage->variations},
                  {"needs", coverage->needs},
                  {"fingerprint", coverage->fingerprint}});
  }
  if (!result.candidate.recipe.empty()) {
    entry["recipe"] = result.candidate.recipe;
  }
  if (!result.candidate.edits.empty()) {
    entry["edits"] = names_to_json(result.candidate.edits);
  }
  if (result.costs) {
    entry.update({{"compile_seconds", result.costs->compile_seconds},
                  {"code_bytes", result.costs->code_bytes},
                  {"peak_bytes", result.costs->peak_bytes}});
  }
}

Json result_json(const Comparison& comparison, const Measurement& measurement,
                 const Result& result) {
  Json entry = case_json(measurement.subject);
  add_candidate(entry, result.candidate);
  entry["threads"] = measurement.subject.threads;
  const bool is_timed = result.verified && comparison.is_timed;
  entry["seconds"] = is_timed ? Json(result.total.median) : Json();
  entry["verified"] = result.verified;
  add_findings(entry, result);
  if (!is_timed) {
    return entry;
  }
  if (const std::optional<Earlier>& earlier = result.earlier) {
    entry.update({{"change", result.change()},
                  {"baseline_seconds", earlier->total.median},
                  {"outputs_changed", !earlier->difference.empty()}});
  }
  const std::vector<const Result*> best = leaders(measurement);
  const bool leads = std::ranges::count(best, &result) > 0;
  entry.update({{"low_seconds", result.total.low},
                {"high_seconds", result.total.high},
                {"samples", result.total.samples},
                {"settled", measurement.settled},
                {"noisy", is_noisy(measurement)},
                {"bytes", static_cast<int64_t>(measurement.subject.bytes)},
                {"winner", leads && best.size() == 1},
                {"tie", leads && best.size() > 1}});
  if (result.gpu) {
    entry.update({{"device", name(result.candidate.device)},
                  {"device_is_cpu", comparison.machine.find_gpu(result.candidate.device)->is_cpu},
                  {"first_call_seconds", result.gpu->first_call},
                  {"upload_seconds", result.gpu->upload.median},
                  {"kernel_seconds", result.gpu->kernel.median},
                  {"download_seconds", result.gpu->download.median}});
  }
  return entry;
}

Json machine_json(const Machine& machine) {
  Json gpus = Json::array();
  for (const MachineGpu& gpu : machine.gpus) {
    gpus.push_back(
        {{"device", name(gpu.device)}, {"name", printable(gpu.name)}, {"is_cpu", gpu.is_cpu}});
  }
  return {{"cpu", machine.cpu},
          {"isa", name(widest_isa())},
          {"threads", machine.key.threads},
          {"bytes_per_second", machine.bandwidth},
          {"gpus", gpus},
          {"build", machine.key.build},
          {"tuned", machine.tuned}};
}

Json unavailable_json(const Comparison& comparison) {
  Json entries = Json::array();
  const auto add = [&](Json entry, const Unavailable& unavailable) {
    add_candidate(entry, unavailable.candidate);
    entry["reason"] = printable(unavailable.reason);
    entries.push_back(entry);
  };
  for (const Unavailable& unavailable : comparison.unavailable) {
    add({}, unavailable);
  }
  for (const Measurement& measurement : comparison.measurements) {
    for (const Unavailable& unavailable : measurement.unavailable) {
      add(case_json(measurement.subject), unavailable);
    }
  }
  return entries;
}

Json crossovers_json(const Comparison& comparison) {
  Json entries = Json::array();
  for (const auto sweep : sweeps_in(comparison.measurements)) {
    const Subject& subject = sweep.front().subject;
    for (const Data data : {Data::host, Data::device}) {
      const std::vector<WinningRange> winners = winning_ranges(sweep, data);
      const bool applies = data == Data::host || !comparison.machine.gpus.empty();
      for (size_t k = 1; applies && k < winners.size(); ++k) {
        entries.push_back({{"kernel", subject.kernel},
                           {"dtype", subject.dtype},
                           {"filter", subject.filter.empty() ? Json() : Json(subject.filter)},
                           {"threads", subject.threads},
                           {"data", data == Data::host ? "host" : "device"},
                           {"size", winners[k].from},
                           {"from", printable(winners[k - 1].candidate.label)},
                           {"to", printable(winners[k].candidate.label)}});
      }
    }
  }
  return entries;
}

Json generator_json(const Comparison& comparison, const GeneratorFindings& generator) {
  Json explained = Json::array();
  for (const auto& [label, loop_nest, funcs, hindrances] : generator.explanations) {
    Json causes = Json::array();
    for (const auto& [func, words] : hindrances) {
      causes.push_back({{"func", printable(func)}, {"cause", printable(words)}});
    }
    Json costs = Json::array();
    for (const FuncCost& func : funcs) {
      costs.push_back(
          {{"name", printable(func.name)}, {"share", func.share}, {"peak_bytes", func.peak_bytes}});
    }
    explained.push_back({{"label", printable(label)},
                         {"loop_nest", printable_lines(loop_nest)},
                         {"funcs", costs},
                         {"hindrances", causes}});
  }
  Json entry = {{"name", generator.name},
                {"file", name_to_json(generator.file.native())},
                {"reference", printable(comparison.base)},
                {"notes", generator.notes},
                {"explained", explained},
                {"paste", printable_lines(generator.paste)}};
  if (const std::optional<Searched>& search = generator.search) {
    entry["search"] = {{"tried", search->tried},
                       {"clear_losers", search->clear_losers},
                       {"failed", search->failures.size()},
                       {"refusers", search->refusers},
                       {"finalists", search->finalists.size()},
                       {"tried_earlier", generator.tried_earlier},
                       {"untried", names_to_json(generator.untried)}};
  }
  return entry;
}

/// The same for one schedule on the same inputs, whatever the machine and the members' order.
std::string key_of(const Json& entry) {
  const auto sorted = [](const Json& object) {
    std::map<std::string, std::string> members;
    for (const auto& [member, value] : object.items()) {
      members[member] = value.dump();
    }
    return members;
  };
  const Json& schedule = entry.at("schedule");
  return Json::array({entry.at("kernel"), entry.at("dtype"), sorted(entry.at("shape")), schedule,
                      schedule == "auto" ? Json() : entry.at("isa"),
                      sorted(entry.value("params", Json::object()))})
      .dump();
}

}  // namespace

std::string results_to_json(const Comparison& comparison) {
  Json results = Json::array();
  for (const Measurement& measurement : comparison.measurements) {
    for (const Result& result : measurement.results) {
      results.push_back(result_json(comparison, measurement, result));
    }
  }
  Json file = {{"version", results_version},
               {"machine", machine_json(comparison.machine)},
               {"cache", comparison.cold ? "cold" : "hot"},
               {"results", std::move(results)},
               {"unavailable", unavailable_json(comparison)}};
  if (comparison.cold) {
    file["flushed_bytes"] = comparison.flushed_bytes;
  }
  if (comparison.is_sweep) {
    file["crossovers"] = crossovers_json(comparison);
  }
  if (const std::optional<Photos>& photos = comparison.photos) {
    file["images"] = {{"folder", name_to_json(photos->folder.native())},
                      {"found", photos->found},
                      {"used", photos->paths.size()},
                      {"skipped", photos->skipped.size()},
                      {"decode_seconds", photos->decoding.median},
                      {"decode_seconds_on_one_thread", photos->decoding_alone.median}};
  }
  if (comparison.generator) {
    file["generator"] = generator_json(comparison, *comparison.generator);
  }
  return dump_json(file, 1) + "\n";
}

Baseline::Baseline(const std::filesystem::path& path) : path_(path) {
  const std::string text = read_user_text(path);
  try {
    read(text);
  } catch (const Json::exception& error) {
    // Its message starts with a code in brackets, and may end with any amount of the file.
    const std::string_view message = error.what();
    throw Error(ErrorCode::bad_data,
                fmt::format("is not the JSON that `compare` writes: {}",
                            printable(message.substr(message.find("] ") + 2, 200))))
        .about(path.native());
  } catch (const Error& error) {
    throw error.about(path.native());
  }
}

void Baseline::read(std::string_view text) {
  const Json file = parse_json(text);
  if (file.at("version") != results_version) {
    throw Error(ErrorCode::bad_data,
                fmt::format("has version {}, and this release reads {}",
                            file.at("version").get<double>(), results_version));
  }
  const Json& machine = file.at("machine");
  threads_ = machine.at("threads").get<uint64_t>();
  cold_ = file.value("cache", "hot") == "cold";
  conditions_ = printable(fmt::format("{}, {}, {} caches", machine.at("cpu").get<std::string>(),
                                      counted(threads_, "thread"), cold_ ? "cold" : "hot"));
  for (const Json& entry : file.at("results").get_ref<const Json::array_t&>()) {
    if (entry.at("verified") == false || entry.at("seconds").is_null()) {
      continue;
    }
    const auto median = entry.at("seconds").get<double>();
    if (!(median > 0)) {
      throw Error(ErrorCode::bad_data, fmt::format("has a time of {} seconds", median));
    }
    const Timing total{median, entry.value("low_seconds", median),
                       entry.value("high_seconds", median), std::max(entry.value("samples", 1), 1)};
    entries_[key_of(entry)] = {total, entry.value("fingerprint", Json::object()),
                               entry.value("checked_sizes", std::vector<std::string>())};
  }
}

const Baseline::Entry* Baseline::find(const Subject& subject, const Candidate& candidate) const {
  Json entry = case_json(subject);
  add_candidate(entry, candidate);
  const auto found = entries_.find(key_of(entry));
  return found == entries_.end() ? nullptr : &found->second;
}

void Baseline::add_to(Comparison& comparison, std::optional<double> tolerance) const {
  comparison.earlier = fmt::format("{} ({})", path_.native(), conditions_);
  for (Measurement& measurement : comparison.measurements) {
    for (Result& result : measurement.results) {
      const Entry* entry = find(measurement.subject, result.candidate);
      if (entry != nullptr && result.verified) {
        const Json now = result.coverage ? result.coverage->fingerprint : Json::object();
        result.earlier = {entry->total, first_change(entry->fingerprint, now, tolerance),
                          entry->sizes};
      }
    }
    for (Unavailable& each : measurement.unavailable) {
      each.ran_earlier = find(measurement.subject, each.candidate) != nullptr;
    }
  }
}

}  // namespace calotype::measure
