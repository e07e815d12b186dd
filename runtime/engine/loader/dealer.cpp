#include "runtime/engine/loader/dealer.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "runtime/base/random.h"
#include "runtime/sources/catalog.h"

namespace calotype {
namespace {

/// The first branch of the user's seed keeps the order and the draws apart.
enum Purpose : uint64_t { for_order, for_draws };

/// The arithmetic of sharing out so many units. Rank r takes the units r, r + ranks and so on.
class Shares {
 public:
  Shares(int64_t units, Dealt dealt, const LoaderOptions& options)
      : units_(units),
        ranks_(dealt != Dealt::whole_source && options.positions_are_dealt ? 1
                                                                           : options.world_size),
        rank_(options.rank % ranks_),
        per_batch_(dealt == Dealt::given_batches ? 1 : options.batch_size),
        drops_last_(options.drop_last && dealt != Dealt::given_batches),
        evens_out_(options.evens_out),
        pads_(evens_out_ && options.pad.value_or(options.shuffle || dealt != Dealt::whole_source ||
                                                 drops_last_ || !can_go_unpadded())) {}

  [[nodiscard]] int64_t ranks() const { return ranks_; }
  [[nodiscard]] int64_t per_round() const { return per_batch_ * ranks_; }

  [[nodiscard]] int64_t batches() const {
    if (drops_last_) {
      return padded_units() / per_round();
    }
    if (!evens_out_) {
      return (units_ - rank_ + per_round() - 1) / per_round();
    }
    if (!pads_ && !can_go_unpadded()) {
      detail::refuse(
          fmt::format("{} ranks cannot have equally many batches unless some images are repeated; "
                      "leave out pad",
                      ranks_));
    }
    return (units_ + per_round() - 1) / per_round();
  }

  /// This rank's units of a round, without any padding.
  [[nodiscard]] std::vector<int64_t> plain_units(int64_t round) const {
    return units_below(units_, round);
  }

  /// A unit from `units` on is padding, and stands for one at the epoch's start.
  [[nodiscard]] std::vector<int64_t> batch_units(int64_t round) const {
    std::vector<int64_t> own = units_below(padded_units(), round);
    if (pads_ || drops_last_ || !evens_out_) {
      return own;
    }
    // A rank that the last round does not reach keeps a sample of the round before for it.
    if (own.empty()) {
      own.push_back(plain_units(round - 1).back());
    } else if (round + 2 == batches() && plain_units(round + 1).empty()) {
      own.pop_back();
    }
    return own;
  }

 private:
  [[nodiscard]] bool can_go_unpadded() const {
    const int64_t in_last_round = units_ % per_round();
    return in_last_round == 0 || in_last_round >= ranks_ ||
           (units_ > per_round() && per_batch_ > 1);
  }

  [[nodiscard]] int64_t padded_units() const {
    return pads_ ? (units_ + ranks_ - 1) / ranks_ * ranks_ : units_;
  }

  [[nodiscard]] std::vector<int64_t> units_below(int64_t limit, int64_t round) const {
    std::vector<int64_t> own;
    const int64_t end = round < 0 ? 0 : std::min(limit, (round + 1) * per_round());
    for (int64_t unit = std::max<int64_t>(round, 0) * per_round() + rank_; unit < end;
         unit += ranks_) {
      own.push_back(unit);
    }
    return own;
  }

  int64_t units_;
  int64_t ranks_;
  int64_t rank_;
  int64_t per_batch_;
  bool drops_last_;
  bool evens_out_;
  bool pads_;
};

}  // namespace

SampleId sample_id(const LoaderOptions& options, int64_t epoch, int64_t position, uint32_t repeat) {
  const uint64_t of_image = branch(branch(branch(options.seed, for_draws), epoch), position);
  return {position, branch(of_image, uint64_t{options.draws_branch} << 32 | repeat)};
}

int64_t batches_of_rank(int64_t units, Dealt dealt, const LoaderOptions& options) {
  return Shares(units, dealt, options).batches();
}

int64_t samples_of_rank(int64_t units, Dealt dealt, const LoaderOptions& options) {
  const Shares shares(units, dealt, options);
  const int64_t whole_rounds = std::max<int64_t>(shares.batches() - 2, 0);
  int64_t samples = whole_rounds * (shares.per_round() / shares.ranks());
  for (int64_t round = whole_rounds; round < shares.batches(); ++round) {
    samples += std::ssize(shares.batch_units(round));
  }
  return samples;
}

Dealer::Dealer(std::vector<uint32_t> positions, int64_t epoch, const LoaderOptions& options)
    : Dealer(Dealt::whole_source, 0, epoch, options) {
  if (options.shuffle) {
    RandomStream(branch(branch(options.seed, for_order), epoch)).shuffle(positions);
  }
  for (const uint32_t position : positions) {
    items_.push_back({position, 0});
  }
  units_ = std::ssize(items_);
  end();
}

Dealer::Dealer(Dealt dealt, int64_t images, int64_t epoch, LoaderOptions options)
    : dealt_(dealt), epoch_(epoch), options_(std::move(options)), times_seen_(images) {}

int64_t Dealer::wanted() const {
  // The round after the next one decides whether the next one is the last, and whether it is whole.
  const int64_t enough = (batches_ + 2) * Shares(units_, dealt_, options_).per_round();
  return has_ended_ ? 0 : std::max<int64_t>(enough - units_, 0);
}

void Dealer::add(std::span<const int64_t> positions) {
  if (dealt_ == Dealt::given_batches) {
    if (positions.empty()) {
      detail::refuse("the batch_sampler gave an empty batch");
    }
    batch_starts_.push_back(forgotten_items_ + std::ssize(items_));
  }
  for (const int64_t given : positions) {
    const int64_t position = checked_position(given, std::ssize(times_seen_));
    items_.push_back({static_cast<uint32_t>(position), times_seen_[position]++});
  }
  units_ += dealt_ == Dealt::given_batches ? 1 : std::ssize(positions);
}

int64_t Dealer::first_item_of(int64_t unit) const {
  if (unit >= units_) {
    return std::ssize(items_);
  }
  return (dealt_ == Dealt::given_batches ? batch_starts_[unit - forgotten_units_] : unit) -
         forgotten_items_;
}

std::vector<Dealer::Item> Dealer::items_of(std::span<const int64_t> units) const {
  std::vector<Item> items;
  for (const int64_t unit : units) {
    if (unit >= units_) {
      std::ranges::copy(first_units_[unit % units_], std::back_inserter(items));
    }
    for (int64_t k = first_item_of(unit); k < first_item_of(unit + 1); ++k) {
      items.push_back(items_[k]);
    }
  }
  return items;
}

void Dealer::forget_units_before(int64_t unit) {
  const int64_t items = first_item_of(unit);
  items_.erase(items_.begin(), items_.begin() + items);
  if (dealt_ == Dealt::given_batches) {
    batch_starts_.erase(batch_starts_.begin(), batch_starts_.begin() + (unit - forgotten_units_));
  }
  forgotten_items_ += items;
  forgotten_units_ = unit;
}

std::optional<BatchRequest> Dealer::next() {
  const int64_t per_round = Shares(units_, dealt_, options_).per_round();
  // Until the end is known, the units so far are taken for whole rounds.
  const Shares shares(has_ended_ ? units_ : units_ - units_ % per_round, dealt_, options_);
  if (batches_ >= shares.batches()) {
    return std::nullopt;
  }
  const int64_t round = batches_++;
  for (int64_t unit = 0; round == 0 && unit < std::min(shares.ranks(), units_); ++unit) {
    first_units_.push_back(items_of({&unit, 1}));
  }
  const int64_t round_end = first_item_of((round + 1) * per_round);
  for (int64_t k = first_item_of(round * per_round); k < round_end; ++k) {
    digest_ = branch(digest_, items_[k].position);
  }

  BatchRequest request{.takes_any_image = dealt_ == Dealt::whole_source,
                       .epoch = epoch_,
                       .number = round,
                       .is_last = has_ended_ && batches_ == shares.batches(),
                       .digest = static_cast<uint32_t>(digest_)};
  for (const auto [position, repeat] : items_of(shares.batch_units(round))) {
    request.samples.push_back(sample_id(options_, epoch_, position, repeat));
  }
  request.least = options_.drop_last ? std::ssize(request.samples) : 0;
  // A rank with no batch would leave the others waiting.
  request.least = std::max<int64_t>(request.least, options_.world_size > 1 ? 1 : 0);
  for (const int64_t neighbour : {round + 1, round - 1, round}) {
    for (const Item& item : items_of(shares.plain_units(neighbour))) {
      request.spares.push_back(item.position);
    }
  }
  forget_units_before(round * per_round);
  return request;
}

}  // namespace calotype
