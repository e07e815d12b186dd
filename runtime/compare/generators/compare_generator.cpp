#include "runtime/compare/generators/compare_generator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/compare/changes.h"
#include "runtime/compare/generators/built_generator.h"
#include "runtime/compare/measure/memory.h"
#include "runtime/compare/measure/ranking.h"

namespace calotype::measure {
namespace {

/// Each takes a build of its own.
constexpr size_t most_profiled = 12;

template <typename Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::count(items, item) == 0) {
    items.push_back(item);
  }
}

bool is_by_hand(const Candidate& candidate) {
  return candidate.edits.empty() && (candidate.name == "hand" || !candidate.device.is_cpu());
}

std::vector<Candidate> of_today(std::vector<Candidate> candidates) {
  std::erase_if(candidates, [](const Candidate& each) { return each.is_old; });
  return candidates;
}

class GeneratorComparison {
 public:
  GeneratorComparison(const Request& request, const InputSets& inputs, const Progress& progress)
      : request_(request),
        inputs_(inputs),
        sizes_(request.sizes.empty() ? std::vector<Extent>(1) : request.sizes),
        progress_(progress),
        generator_(request, inputs, request.is_sweep ? sizes_.back() : sizes_.front(), progress),
        candidates_(generator_.candidates()),
        comparison_{.machine = describe_machine(candidates_),
                    .cold = request.cold,
                    .is_sweep = request.is_sweep,
                    .is_timed = request.is_timed,
                    .earlier = request.against,
                    .skipped = inputs_.skipped()},
        findings_{generator_.name(), request.generator.files[0], inputs_.notes()} {}

  Comparison run() {
    const size_t cases = sizes_.size() * request_.thread_counts.size() * inputs_.count();
    if (request_.search_seconds > 0) {
      run_search();
    }
    // Checking can take longer than timing, and must not use up its time.
    const double share = seconds_for(request_, cases) / static_cast<double>(cases);
    measure_cases(comparison_, cases, HUGE_VAL, progress_, [&](size_t k, Method method) {
      method.seconds = share;
      return measure_versions(start_case(k), method);
    });
    explain();
    add_failures_of_search();
    const std::vector<Measurement>& all = comparison_.measurements;
    if (std::ranges::all_of(all, [](const Measurement& each) { return each.results.empty(); })) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("{} refuses this size: {}\nGive another --size, or an --input.",
                              findings_.name, printable_lines(all[0].unavailable.at(0).reason)));
    }
    for (const std::string& note : generator_.notes()) {
      add_once(findings_.notes, printable(note));
    }
    if (!request_.listings.empty()) {
      generator_.emit(of_today(candidates_));
      findings_.notes.push_back(
          fmt::format("The listings are in {}.", printable(request_.listings_folder.native())));
    }
    comparison_.machine.bandwidth = request_.is_timed ? measure_bandwidth() : 0;
    comparison_.generator = findings_;
    return comparison_;
  }

 private:
  Workload start_case(size_t k, bool searches = false) {
    const std::vector<int>& counts = request_.thread_counts;
    const size_t series = k / sizes_.size();
    const int threads = counts[series % counts.size()];
    GeneratorCase started =
        generator_.start_case(sizes_[k % sizes_.size()], threads, series / counts.size(), searches);
    set_threads_of(started.workload.subject, request_, threads);
    comparison_.base = comparison_.base.empty() ? started.base : comparison_.base;
    for (const std::string& note : started.notes) {
      add_once(findings_.notes, note);
    }
    return started.workload;
  }

  /// Where its memory happens to lie can slow a whole process. So a result that is anywhere near
  /// the limit is measured in new processes, and the middle one counts.
  Measurement measure_versions(const Workload& workload, const Method& method) {
    constexpr size_t most_rounds = 5;
    std::vector<Measurement> rounds = {paired(measure(workload, candidates_, method))};
    while (request_.max_slowdown && rounds.size() < most_rounds &&
           is_undecided(rounds, *request_.max_slowdown)) {
      for (const Candidate& candidate : candidates_) {
        generator_.release(candidate);
      }
      rounds.push_back(paired(measure(workload, candidates_, method)));
    }
    return middle_of(rounds);
  }

  void run_search() {
    const Workload workload = start_case(0, true);
    if (comparison_.base.empty()) {
      return;
    }
    Method method = method_for(comparison_);
    method.seconds = request_.search_seconds;
    const SearchSpace space{[&](double seconds, double most_seconds, auto leaders) {
                              const auto whole = static_cast<size_t>(method.seconds);
                              progress_(static_cast<size_t>(method.seconds - most_seconds), whole,
                                        "seconds");
                              return generator_.explore(seconds, most_seconds, leaders);
                            },
                            [&](const Candidate& candidate) { generator_.release(candidate); }};
    const Searched& searched =
        findings_.search.emplace(search(workload, of_today(candidates_), space, method));
    candidates_.insert(candidates_.end(), searched.finalists.begin(), searched.finalists.end());
    generator_.end_search(findings_);
  }

  /// Any failure of the user's own parameters is news. An autoscheduler's is only if it is wrong.
  void add_failures_of_search() {
    if (!findings_.search) {
      return;
    }
    for (const Result& result : findings_.search->failures) {
      const Candidate& candidate = result.candidate;
      if (is_by_hand(candidate) || (candidate.edits.empty() && result.error.empty())) {
        comparison_.measurements[0].results.push_back(result);
      }
    }
  }

  /// About the last case that has a winner.
  void explain() {
    const std::vector<Measurement>& all = comparison_.measurements;
    size_t last = all.size();
    while (last > 0 && leaders(all[last - 1]).empty()) {
      --last;
    }
    if (last == 0) {
      return;
    }
    if (last != all.size()) {
      start_case(last - 1);
    }
    findings_.explained_case = last - 1;
    const Measurement& measurement = all[last - 1];
    std::vector<const Result*> right;
    for (const Result& result : measurement.results) {
      if (result.verified) {
        right.push_back(&result);
      }
    }
    std::ranges::sort(right, {},
                      [](const Result* each) { return std::pair(each->total.median, each); });
    // An edit that only ties is not worth making.
    const std::vector<const Result*> best = leaders(measurement);
    const auto own_best = std::ranges::find_if(best, is_by_hand, &Result::candidate);
    std::vector<std::string> labels = {
        (own_best == best.end() ? best[0] : *own_best)->candidate.label};
    // The user's own schedule at its best is what the winner is held against.
    for (const Result* result : right) {
      const Candidate& own = candidates_[0];
      if (result->candidate.name == own.name && result->candidate.params == own.params) {
        add_once(labels, result->candidate.label);
        break;
      }
    }
    for (size_t k = 0; k < right.size() && request_.explains_all; ++k) {
      add_once(labels, right[k]->candidate.label);
    }
    std::vector<std::string> profiled = labels;
    profiled.resize(std::min(labels.size(), most_profiled));
    take_in(generator_.explain(labels, profiled), comparison_.listings[measurement.subject.series]);
  }

  void take_in(const std::vector<Account>& accounts, std::vector<CodeListing>& listings) {
    findings_.paste = accounts[0].paste;
    for (const auto& [explanation, source, statement, paste, profile_error] : accounts) {
      findings_.explanations.push_back(explanation);
      listings.push_back({"Loops of " + explanation.label, explanation.loop_nest});
      if (!statement.empty()) {
        listings.push_back({"Lowered statement of " + explanation.label, statement});
      }
      if (!source.empty()) {
        listings.push_back({"Source: " + explanation.label, source});
      }
      if (!profile_error.empty()) {
        findings_.notes.push_back(printable(
            fmt::format("{} could not be profiled: {}", explanation.label, profile_error)));
      }
    }
    listings.insert(listings.end(), generator_.sources().begin(), generator_.sources().end());
  }

  const Request& request_;
  const InputSets& inputs_;
  std::vector<Extent> sizes_;
  const Progress& progress_;
  BuiltGenerator generator_;
  std::vector<Candidate> candidates_;
  Comparison comparison_;
  GeneratorFindings findings_;
};

}  // namespace

Comparison compare_generator(const Request& request, const Progress& progress) {
  const InputSets inputs(request);
  if (request.search_seconds > 0 &&
      (request.sizes.size() > 1 || request.thread_counts.size() > 1 || inputs.count() > 1)) {
    throw OptionError("<search> takes one <size>, one number of <threads> and one set of inputs");
  }
  return GeneratorComparison(request, inputs, progress).run();
}

}  // namespace calotype::measure
