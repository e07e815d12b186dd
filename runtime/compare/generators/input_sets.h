#pragma once

#include <string>
#include <vector>

#include "runtime/compare/measure/workload.h"
#include "runtime/compare/photos.h"
#include "runtime/compare/request.h"
#include "runtime/execute/own_generator/given_inputs.h"

// The inputs of a generator's cases: each combination of the inputs' values and the user's
// pictures.
namespace calotype::measure {

class InputSets {
 public:
  explicit InputSets(const Request& request);

  [[nodiscard]] size_t count() const { return sets_.size(); }
  /// A list, for the service.
  [[nodiscard]] Json json() const;
  /// Tells the workload of one set from the others'.
  void describe(size_t set, Subject& subject) const;

  [[nodiscard]] const std::vector<SkippedFile>& skipped() const { return skipped_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Set {
    Json inputs = Json::object();
    /// Such as ", amount=2"; empty if there is no other set.
    std::string words = {};
    /// The files that the other sets do not share, for a baseline.
    std::string files = {};
  };

  /// Each set so far becomes one for each choice.
  void multiply(const std::vector<Set>& choices);
  std::vector<Set> values_of(const std::string& setting);
  std::vector<Set> pictures_in(const std::filesystem::path& folder);

  GivenInputs given_;
  std::vector<Set> sets_;
  std::vector<SkippedFile> skipped_;
  std::vector<std::string> notes_;
};

}  // namespace calotype::measure
