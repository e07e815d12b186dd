#include "runtime/compare/generators/compare_generator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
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

class GeneratorComparison {
 public:
  GeneratorComparison(const Request& request, const Progress& progress)
      : request_(request),
        sizes_(request.sizes.empty() ? std::vector<Extent>(1) : request.sizes),
        progress_(progress),
        generator_(request, request.is_sweep ? sizes_.back() : sizes_.front(), progress),
        candidates_(generator_.candidates()),
        comparison_{.machine = describe_machine(candidates_),
                    .cold = request.cold,
                    .is_sweep = request.is_sweep},
        findings_{generator_.name(), request.generator.files[0]} {}

  Comparison run() {
    if (request_.search_seconds > 0) {
      run_search();
    }
    const size_t cases = sizes_.size() * request_.thread_counts.size();
    // Checking can take longer than timing, and must not use up its time.
    const double share = seconds_for(request_, cases) / static_cast<double>(cases);
    measure_cases(comparison_, cases, HUGE_VAL, progress_, [&](size_t k, Method method) {
      method.seconds = share;
      return measure(start_case(k), candidates_, method);
    });
    explain();
    add_failures_of_search();
    const std::vector<Measurement>& all = comparison_.measurements;
    if (std::ranges::all_of(all, [](const Measurement& each) { return each.results.empty(); })) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("{} refuses this size: {}\nGive another --size, or an --input.",
                              findings_.name, printable_lines(all[0].unavailable.at(0).reason)));
    }
    comparison_.machine.bandwidth = measure_bandwidth();
    comparison_.generator = findings_;
    return comparison_;
  }

 private:
  Workload start_case(size_t k) {
    const int threads = request_.thread_counts[k / sizes_.size()];
    // In a sweep, each candidate is checked at odd sizes once.
    const bool repeats_odd_sizes = !request_.is_sweep;
    GeneratorCase started =
        generator_.start_case(sizes_[k % sizes_.size()], threads, repeats_odd_sizes);
    set_threads_of(started.workload.subject, request_, threads);
    comparison_.base = comparison_.base.empty() ? started.reference : comparison_.base;
    for (const std::string& note : started.notes) {
      add_once(findings_.notes, note);
    }
    return started.workload;
  }

  void run_search() {
    const Workload workload = start_case(0);
    if (comparison_.base.empty()) {
      return;
    }
    Method method = method_for(comparison_);
    method.seconds = request_.search_seconds;
    const SearchSpace space{[&](double seconds, double most_seconds) {
                              const auto whole = static_cast<size_t>(method.seconds);
                              progress_(static_cast<size_t>(method.seconds - most_seconds), whole,
                                        "seconds");
                              return generator_.explore(seconds, most_seconds);
                            },
                            [&](const Candidate& candidate) { generator_.release(candidate); }};
    findings_.search = search(workload, candidates_, space, method);
    const std::vector<Candidate>& finalists = findings_.search->finalists;
    candidates_.insert(candidates_.end(), finalists.begin(), finalists.end());
  }

  /// A wrong output is news, and so is any failure of the user's own parameters.
  void add_failures_of_search() {
    if (!findings_.search) {
      return;
    }
    for (const Result& result : findings_.search->failures) {
      const Candidate& candidate = result.candidate;
      if (result.error.empty() || candidate.name == "hand" || !candidate.device.is_cpu()) {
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
    std::vector<std::string> labels = {right[0]->candidate.label};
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
    for (const auto& [explanation, source, paste, profile_error] : accounts) {
      findings_.explanations.push_back(explanation);
      listings.push_back({"Loops of " + explanation.label, explanation.loop_nest});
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
  std::vector<Extent> sizes_;
  const Progress& progress_;
  BuiltGenerator generator_;
  std::vector<Candidate> candidates_;
  Comparison comparison_;
  GeneratorFindings findings_;
};

}  // namespace

Comparison compare_generator(const Request& request, const Progress& progress) {
  if (request.search_seconds > 0 &&
      (request.sizes.size() > 1 || request.thread_counts.size() > 1)) {
    throw OptionError("<search> takes one <size> and one number of <threads>");
  }
  return GeneratorComparison(request, progress).run();
}

}  // namespace calotype::measure
