#pragma once

#include <string>
#include <vector>

#include "runtime/compare/comparison.h"
#include "runtime/execute/own_generator/given_inputs.h"
#include "runtime/execute/own_generator/service.h"

// A user's generator as candidates and workloads. python/calotype_halide/comparing/session.py
// answers the requests.
namespace calotype::measure {

struct GeneratorCase {
  Workload workload;
  /// The label of the candidate whose output is taken for right; empty if none ran.
  std::string reference;
  std::vector<std::string> notes;
};

/// All that there is to say about a candidate that ran.
struct Account {
  Explanation explanation;
  /// An autoscheduler's schedule.
  std::string source;
  std::string paste;
  std::string profile_error;
};

class BuiltGenerator {
 public:
  /// Builds the candidates. The autoschedulers are told `size`.
  BuiltGenerator(const Request& request, const Extent& size, const Progress& progress);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<CodeListing>& sources() const { return sources_; }
  [[nodiscard]] const std::vector<Candidate>& candidates() const { return candidates_; }

  /// Ends the case before it. The other calls are about the latest case.
  GeneratorCase start_case(const Extent& size, int threads, bool repeats_odd_sizes);
  std::vector<Candidate> explore(double seconds, double most_seconds);
  /// Ends the candidate's process. If it is checked again, it gets a new one.
  void release(const Candidate& candidate);
  std::vector<Account> explain(const std::vector<std::string>& labels,
                               const std::vector<std::string>& profiled);

 private:
  Json ask(const Json& request);
  Checked check(const Candidate& candidate);
  Trial trial_of(const Candidate& candidate, const char* step);

  const Progress& progress_;
  GivenInputs inputs_;
  Service service_;
  std::string name_;
  std::vector<CodeListing> sources_;
  std::vector<Candidate> candidates_;
};

}  // namespace calotype::measure
