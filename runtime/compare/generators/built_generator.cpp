#include "runtime/compare/generators/built_generator.h"

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/thread_pool.h"
#include "runtime/base/machine.h"
#include "runtime/compute/dispatch/variants.h"

namespace calotype::measure {
namespace {

std::string text_in(const Json& object, const char* member) {
  return name_from_json(object.value(member, Json("")));
}

std::vector<std::string> texts_in(const Json& list) {
  std::vector<std::string> texts;
  std::ranges::transform(list, std::back_inserter(texts), name_from_json);
  return texts;
}

Json labels_of(std::span<const Candidate> candidates) {
  Json labels = Json::array();
  for (const Candidate& candidate : candidates) {
    labels.push_back(name_to_json(candidate.label));
  }
  return labels;
}

Coverage coverage_in(const Json& verdict) {
  const auto list = [&](const char* member) {
    return texts_in(verdict.value(member, Json::array()));
  };
  return {list("checked"),           list("refused"),
          list("variations"),        verdict.value("left_out", size_t{0}),
          text_in(verdict, "needs"), verdict.value("fingerprint", Json::object())};
}

Json machine_json(const Request& request) {
  Json isas = Json::array();
  for (int isa = 0; isa <= static_cast<int>(widest_isa()); ++isa) {
    isas.push_back(name(static_cast<Isa>(isa)));
  }
  Json gpus = Json::object();
  for (const ScheduleKind kind : {ScheduleKind::cuda, ScheduleKind::opencl}) {
    const auto is_named = [&](const std::string& text) { return text.starts_with(name(kind)); };
    // Asking starts the driver.
    if (request.schedules.empty() || std::ranges::any_of(request.schedules, is_named)) {
      gpus[std::string(name(kind))] = name_to_json(unavailable_reason(device_for(kind)));
    }
  }
  return {{"isas", isas},         {"gpus", gpus},           {"gpu", gpu()},
          {"threads", threads()}, {"cores", usable_cpus()}, {"memory", usable_memory()}};
}

std::vector<Candidate> candidates_from(const Json& list) {
  std::vector<Candidate> candidates;
  for (const Json& each : list) {
    Candidate& candidate = candidates.emplace_back(
        Candidate{text_in(each, "label"), text_in(each, "name"), text_in(each, "isa")});
    for (const auto& [key, value] : each.at("params").items()) {
      candidate.params.emplace_back(key, name_from_json(value));
    }
    candidate.edits = texts_in(each.at("edits"));
    candidate.recipe = each.at("recipe");
    candidate.is_old = each.at("is_old").get<bool>();
    candidate.old_label = text_in(each, "old");
    if (const std::string gpu = text_in(each, "gpu"); !gpu.empty()) {
      candidate.device = device_for(parse_schedule(gpu).kind);
      candidate.demand = 1;
    }
  }
  return candidates;
}

/// From each Func's name, nanoseconds and peak bytes.
std::vector<FuncCost> costs_from(const Json& funcs) {
  std::vector<FuncCost> costs;
  double total = 0;
  for (const Json& func : funcs) {
    const FuncCost cost{name_from_json(func.at(0)), func.at(1).get<double>(),
                        func.at(2).get<int64_t>()};
    total += cost.share;
    if (cost.share > 0 || cost.peak_bytes > 0) {
      costs.push_back(cost);
    }
  }
  for (FuncCost& cost : costs) {
    cost.share /= std::max(total, 1.0);
  }
  return costs;
}

}  // namespace

BuiltGenerator::BuiltGenerator(const Request& request, const InputSets& inputs, const Extent& size,
                               const Progress& progress)
    : progress_(progress),
      is_timed_(request.is_timed),
      inputs_(inputs),
      service_("compare", request.generator) {
  Json opening = GivenInputs::request_for(request.generator);
  const Json tolerance = request.tolerance ? Json(*request.tolerance) : Json();
  opening.update(
      {{"schedules", names_to_json(request.schedules)},
       {"autoschedulers", request.autoschedulers},
       {"inputs", inputs_.json()},
       {"search_seconds", request.search_seconds},
       {"rules", {{"tolerance", tolerance}, {"must_run", request.must_run}}},
       {"purpose", {{"is_timed", request.is_timed}, {"allows_races", request.allows_races}}},
       {"against", name_to_json(request.against)},
       {"listings", names_to_json(request.listings)},
       {"listings_folder", name_to_json(request.listings_folder.native())},
       {"timeout", request.generator.timeout},
       {"machine", machine_json(request)}});
  ask(opening);
  const Json built = ask({{"call", "candidates"}, {"size", size}});
  name_ = text_in(built, "generator");
  candidates_ = candidates_from(built.at("candidates"));
  for (const Json& source : built.at("sources")) {
    sources_.push_back({"Source: " + name_from_json(source.at(0)), name_from_json(source.at(1))});
  }
}

Json BuiltGenerator::ask(const Json& request) {
  return service_.ask(request, 0,
                      [&](size_t done, size_t total) { progress_(done, total, "builds"); });
}

GeneratorCase BuiltGenerator::start_case(const Extent& size, int threads, size_t input_set,
                                         bool searches) {
  const Json answer = ask({{"call", "start_case"},
                           {"size", size},
                           {"threads", threads},
                           {"inputs", input_set},
                           {"searches", searches}});
  Subject subject{
      .kernel = name_, .dtype = text_in(answer, "dtype"), .series = name_, .title = name_};
  if (answer.contains("sides")) {
    subject.title += fmt::format(" {}, {}", subject.dtype, text_in(answer, "sides"));
    subject.elements = answer.at("elements").get<int64_t>();
    subject.bytes = answer.at("bytes").get<double>();
    subject.shape = answer.at("shape");
  } else if (size.size() == 1) {
    subject.elements = size[0];
  }
  inputs_.describe(input_set, subject);
  return {{subject, [this](const Candidate& candidate) { return check(candidate); }},
          text_in(answer, "base"),
          answer.value("notes", std::vector<std::string>())};
}

Trial BuiltGenerator::trial_of(const Candidate& candidate, const char* step) {
  return {.run = {}, .time_calls = [this, label = candidate.label, step](int warm_ups, int calls) {
            try {
              return ask({{"call", "time"},
                          {"label", name_to_json(label)},
                          {"step", step},
                          {"warm_ups", warm_ups},
                          {"count", calls}})
                  .get<double>();
            } catch (const ServiceError& error) {
              throw CandidateFailed{label, error.what()};
            }
          }};
}

Checked BuiltGenerator::check(const Candidate& candidate) {
  const Json verdict = ask({{"call", "check"}, {"label", name_to_json(candidate.label)}});
  Result result{.candidate = candidate,
                .verified = verdict.contains("checked"),
                .error = text_in(verdict, "error"),
                .difference = text_in(verdict, "difference"),
                .race = text_in(verdict, "race"),
                .bar = text_in(verdict, "bar"),
                .coverage = coverage_in(verdict)};
  if (candidate.is_old) {
    result.difference = text_in(verdict, "changed");
  }
  if (verdict.contains("code_bytes")) {
    result.costs = {verdict.at("compile_seconds").get<double>(),
                    verdict.at("code_bytes").get<int64_t>(),
                    verdict.value("peak_bytes", int64_t{0})};
  }
  if (result.verified && !candidate.device.is_cpu() && is_timed_) {
    result.gpu = {verdict.value("first_call_seconds", 0.0)};
  }
  return {result,
          trial_of(candidate, "total"),
          trial_of(candidate, "upload"),
          trial_of(candidate, "kernel"),
          trial_of(candidate, "download"),
          text_in(verdict, "refusal")};
}

std::optional<std::vector<Candidate>> BuiltGenerator::explore(double seconds, double most_seconds,
                                                              std::span<const Candidate> leaders) {
  const Json built = ask({{"call", "explore"},
                          {"seconds", seconds},
                          {"left", most_seconds},
                          {"leaders", labels_of(leaders)}});
  return built.is_null() ? std::nullopt : std::optional(candidates_from(built));
}

void BuiltGenerator::end_search(GeneratorFindings& findings) {
  const Json answer = ask({{"call", "end_search"},
                           {"leaders", labels_of(findings.search.value_or(Searched()).leaders)}});
  findings.tried_earlier = answer.at("earlier").get<size_t>();
  findings.untried = texts_in(answer.at("untried"));
}

void BuiltGenerator::emit(std::span<const Candidate> candidates) {
  ask({{"call", "emit"}, {"labels", labels_of(candidates)}});
}

std::vector<std::string> BuiltGenerator::notes() {
  return texts_in(ask({{"call", "notes"}}));
}

void BuiltGenerator::release(const Candidate& candidate) {
  ask({{"call", "forget"}, {"label", name_to_json(candidate.label)}});
}

std::vector<Account> BuiltGenerator::explain(const std::vector<std::string>& labels,
                                             const std::vector<std::string>& profiled) {
  std::vector<Account> accounts;
  for (const Json& each : ask({{"call", "explain"},
                               {"labels", names_to_json(labels)},
                               {"profiled", names_to_json(profiled)}})) {
    std::vector<Hindrance> hindrances;
    for (const Json& pair : each.value("hindrances", Json::array())) {
      hindrances.push_back({name_from_json(pair.at(0)), name_from_json(pair.at(1))});
    }
    accounts.push_back({{text_in(each, "label"), text_in(each, "loop_nest"),
                         costs_from(each.value("funcs", Json::array())), hindrances},
                        text_in(each, "source"),
                        text_in(each, "statement"),
                        text_in(each, "paste"),
                        text_in(each, "profile_error")});
  }
  return accounts;
}

}  // namespace calotype::measure
