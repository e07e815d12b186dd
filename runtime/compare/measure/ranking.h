#pragma once

#include <span>
#include <vector>

#include "runtime/compare/measure/measurement.h"

// What the measurements say. `auto`, and wrong or barred candidates, are never ranked.
namespace calotype::measure {

/// Where a GPU's data is. The CPU's is always on the host.
enum class Data { host, device };

const Timing& time_of(const Result& result, Data data);

/// The fastest, and then the candidates that tie with it.
std::vector<const Result*> leaders(const Measurement& measurement, Data data = Data::host);

/// Null if none ran there.
const Result* fastest_on_cpu(const Measurement& measurement);

/// Whether a leader's median is too uncertain to rank it.
bool is_noisy(const Measurement& measurement);

/// Follows the winner through rising sizes. It keeps its place for as long as it ties, or noise
/// would change it at every size. Among those that tie for a free place, the least demanding go
/// first; of these, the one that goes on leading for longest was the winner all along.
class Champion {
 public:
  explicit Champion(Data data = Data::host) : data_(data) {}

  [[nodiscard]] bool is_beaten_in(const Measurement& measurement) const;
  /// Whether there is a new one.
  bool update(const Measurement& measurement);
  /// Of the present range, as far as it has come. There must be one.
  [[nodiscard]] const Candidate& candidate() const { return contenders_.front(); }

 private:
  Data data_;
  /// The candidates that have led at every size of the range, the fastest at its start first.
  std::vector<Candidate> contenders_;
};

/// A winner, from this size until the next range's.
struct WinningRange {
  int64_t from;
  Candidate candidate;
};

std::vector<WinningRange> winning_ranges(std::span<const Measurement> sweep,
                                         Data data = Data::host);

/// Splits the measurements into runs that differ in size alone.
std::vector<std::span<const Measurement>> sweeps_in(std::span<const Measurement> measurements);

}  // namespace calotype::measure
