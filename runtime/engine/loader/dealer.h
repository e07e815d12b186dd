#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "calotype/loader/loader.h"

// Which samples a rank gets in an epoch, and the seed of each.
namespace calotype {

struct SampleId {
  int64_t position = 0;
  uint64_t seed = 0;
};

/// `repeat` counts the earlier times that a sampler gave this position in this epoch.
SampleId sample_id(const LoaderOptions& options, int64_t epoch, int64_t position,
                   uint32_t repeat = 0);

/// A batch that is still to be made.
struct BatchRequest {
  std::vector<SampleId> samples = {};
  /// If skipped files leave fewer samples than this, other images stand in for them.
  int64_t least = 0;
  /// The images to try first as stand-ins: those of the neighbouring batches.
  std::vector<int64_t> spares = {};
  /// Whether any other image may stand in. A sampler may be holding some back for validation.
  bool takes_any_image = false;

  int64_t epoch = 0;
  /// From 0, in the epoch.
  int64_t number = 0;
  bool is_last = false;
  /// Of all the ranks' positions, up to and with this batch.
  uint32_t digest = 0;
};

/// What a Dealer deals out.
enum class Dealt : uint8_t { whole_source, given_positions, given_batches };

/// This rank's batches in an epoch of `units` images, positions or given batches.
int64_t batches_of_rank(int64_t units, Dealt dealt, const LoaderOptions& options);
/// How many of those units it gets.
int64_t samples_of_rank(int64_t units, Dealt dealt, const LoaderOptions& options);

/// Deals one epoch out among the ranks, in rounds of a batch for each. A sampler's positions may
/// arrive bit by bit, so the sampler need not end.
class Dealer {
 public:
  /// Of these positions of the source, shuffled if the options say so.
  Dealer(std::vector<uint32_t> positions, int64_t epoch, const LoaderOptions& options);
  /// Of what add() brings, from a source of so many images.
  Dealer(Dealt dealt, int64_t images, int64_t epoch, LoaderOptions options);

  /// How many more positions, or given batches, must be added before next() can be called.
  [[nodiscard]] int64_t wanted() const;
  /// Any number of positions, or one given batch.
  void add(std::span<const int64_t> positions);
  /// Nothing more will be added.
  void end() { has_ended_ = true; }

  /// Nothing at the end.
  std::optional<BatchRequest> next();

 private:
  struct Item {
    uint32_t position;
    uint32_t repeat;
  };

  /// A unit is one position, or one given batch.
  [[nodiscard]] int64_t first_item_of(int64_t unit) const;
  [[nodiscard]] std::vector<Item> items_of(std::span<const int64_t> units) const;
  void forget_units_before(int64_t unit);

  Dealt dealt_;
  int64_t epoch_;
  LoaderOptions options_;
  std::vector<uint32_t> times_seen_;
  bool has_ended_ = false;
  int64_t units_ = 0;
  int64_t batches_ = 0;
  uint64_t digest_ = 0;
  /// From the last round on. The counts are of those that went before.
  std::deque<Item> items_;
  std::deque<int64_t> batch_starts_;
  int64_t forgotten_items_ = 0;
  int64_t forgotten_units_ = 0;
  /// The epoch's first units, which pad its last round.
  std::vector<std::vector<Item>> first_units_;
};

}  // namespace calotype
