#pragma once

#include <string>
#include <vector>

#include "runtime/compare/comparison.h"
#include "runtime/compare/generators/input_sets.h"
#include "runtime/execute/own_generator/service.h"

// A user's generator as candidates and workloads. python/calotype_halide/comparing/session.py
// answers the requests.
namespace calotype::measure {

struct GeneratorCase {
  Workload workload;
  /// The label of the first hand schedule that ran; empty if none did.
  std::string base;
  std::vector<std::string> notes;
};

/// All that there is to say about a candidate that ran.
struct Account {
  Explanation explanation;
  /// An autoscheduler's schedule.
  std::string source;
  /// As Halide lowered it.
  std::string statement;
  std::string paste;
  std::string profile_error;
};

class BuiltGenerator {
 public:
  /// Builds the candidates. The autoschedulers are told `size`.
  BuiltGenerator(const Request& request, const InputSets& inputs, const Extent& size,
                 const Progress& progress);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<CodeListing>& sources() const { return sources_; }
  [[nodiscard]] const std::vector<Candidate>& candidates() const { return candidates_; }

  /// Ends the case before it. The other calls are about the latest case.
  GeneratorCase start_case(const Extent& size, int threads, size_t input_set, bool searches);
  std::optional<std::vector<Candidate>> explore(double seconds, double most_seconds,
                                                std::span<const Candidate> leaders);
  /// Stores what findings.search learnt for the next search, and fills in what was not tried.
  void end_search(GeneratorFindings& findings);
  /// Ends the candidate's process. If it is checked again, it gets a new one.
  void release(const Candidate& candidate);
  std::vector<Account> explain(const std::vector<std::string>& labels,
                               const std::vector<std::string>& profiled);
  /// Writes the request's listings of these.
  void emit(std::span<const Candidate> candidates);
  /// What the checks so far were made against, and what they left out.
  std::vector<std::string> notes();

 private:
  Json ask(const Json& request);
  Checked check(const Candidate& candidate);
  Trial trial_of(const Candidate& candidate, const char* step);

  const Progress& progress_;
  bool is_timed_;
  const InputSets& inputs_;
  Service service_;
  std::string name_;
  std::vector<CodeListing> sources_;
  std::vector<Candidate> candidates_;
};

}  // namespace calotype::measure
