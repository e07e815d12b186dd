#include "calotype/loader/loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "calotype/core/thread_pool.h"
#include "runtime/base/machine.h"
#include "runtime/base/parallel.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/engine/loader/feed.h"
#include "runtime/sources/images/images.h"

namespace calotype {

struct Loader::State {
  /// A feed with the dealer that keeps it full.
  struct DealtFeed {
    DealtFeed(const std::shared_ptr<LoaderSetup>& setup, Dealer its_dealer, int threads)
        : feed(setup, threads), dealer(std::move(its_dealer)) {}

    Feed feed;
    Dealer dealer;
  };

  std::shared_ptr<LoaderSetup> setup;
  std::vector<uint32_t> positions;
  int threads = threads_of_rank(ranks_on_this_machine());
  LoaderPosition position = {};
  /// Whether the next pass starts at `position`, and not at the epoch after it.
  bool resumes = true;
  /// Counts the passes and the calls of seek(). Only the latest moves the position.
  int64_t turn = 0;
  /// Left by a finished pass, with the next epoch's first batches.
  std::shared_ptr<DealtFeed> head_start = nullptr;
};

struct Loader::Pass::Progress {
  Progress(std::shared_ptr<State> loader_state, std::optional<std::span<const int64_t>> given)
      : loader(std::move(loader_state)), setup(*loader->setup), is_given(given.has_value()) {
    const LoaderPosition start =
        loader->resumes ? loader->position : LoaderPosition{loader->position.epoch + 1};
    epoch = start.epoch;
    stream = std::move(loader->head_start);
    if (!stream || !stream->feed.is_usable() || is_given || start.batches != 0 ||
        stream->feed.requests().front().epoch != epoch) {
      stream.reset();
      stream = std::make_shared<State::DealtFeed>(loader->setup, dealer_of(given), loader->threads);
      for (int64_t done = 0; done < start.batches && stream->dealer.next(); ++done) {
      }
    }
    loader->position = start;
    loader->resumes = false;
    is_whole_epoch = start.batches == 0;
    stream->feed.start();
    fill_feed();
  }

  [[nodiscard]] Dealer dealer_of(std::optional<std::span<const int64_t>> given) const {
    if (!given) {
      return {loader->positions, epoch, setup.options};
    }
    Dealer dealer(Dealt::given_positions, setup.images.size(), epoch, setup.options);
    dealer.add(*given);
    dealer.end();
    return dealer;
  }

  void fill_feed() const {
    while (stream->feed.has_room()) {
      const std::optional<BatchRequest> request = stream->dealer.next();
      if (!request) {
        return;
      }
      stream->feed.add(*request);
      if (request->is_last && request->epoch == epoch && !is_given) {
        stream->dealer = {loader->positions, epoch + 1, setup.options};
      }
    }
  }

  [[nodiscard]] bool is_at_end() const {
    return !stream || stream->feed.requests().empty() ||
           stream->feed.requests().front().epoch != epoch;
  }

  bool wait(double seconds) {
    const bool is_ready = is_at_end() || stream->feed.wait(seconds);
    count_time();
    return is_ready;
  }

  void count_time() { setup.stats.elapsed += std::exchange(since_counted, Stopwatch()).seconds(); }

  std::optional<Batch> next() {
    while (!is_at_end()) {
      const int64_t number = stream->feed.requests().front().number;
      const Delivery delivery = stream->feed.take();
      count_time();
      fill_feed();
      if (turn == loader->turn) {
        loader->position.batches = number + 1;
      }
      was_asked_for_any = true;
      in_pass += std::ssize(delivery.samples);
      if (!delivery.samples.empty()) {
        return batch_of(delivery);
      }
    }
    if (stream) {
      finish();
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse_shapes(const Delivery& delivery) const {
    const auto describe = [&](const MadeSample& member) {
      return fmt::format("{} has the shape {}",
                         printable(setup.images.path(member.id.position).native()),
                         to_string(member.image.shape()));
    };
    const MadeSample& first = delivery.samples[0];
    const auto other = std::ranges::find_if(delivery.samples, [&](const MadeSample& member) {
      return member.image.shape() != first.image.shape();
    });
    detail::refuse(
        fmt::format("the images of a batch must end up in one size, but {}, and {}. Add "
                    "RandomResizedCrop, Resize((height, width)), or Resize and then CenterCrop",
                    describe(first), describe(*other)));
  }

  [[nodiscard]] Batch batch_of(const Delivery& delivery) const {
    const int64_t count = std::ssize(delivery.samples);
    if (!delivery.images) {
      refuse_shapes(delivery);
    }
    const Device& device = setup.options.device;
    Batch batch{delivery.images.value_or(Tensor()).to(device),
                empty({count}, DType::i64),
                empty({count}, DType::i64),
                {},
                setup.masks ? delivery.masks.to(device) : Tensor()};
    for (int64_t k = 0; k < count; ++k) {
      const SampleId& id = delivery.samples[k].id;
      batch.labels.data<int64_t>()[k] = setup.images.label(id.position);
      batch.positions.data<int64_t>()[k] = id.position;
      batch.seeds.push_back(id.seed);
    }
    batch.labels = batch.labels.to(device);
    return batch;
  }

  void finish() {
    if (is_whole_epoch && was_asked_for_any && in_pass == 0 && !setup.options.skips_any_number) {
      throw Error(ErrorCode::bad_data, "no image could be read");
    }
    if (turn == loader->turn) {
      loader->position = {epoch + 1};
      loader->resumes = true;
    }
    if (!stream->feed.requests().empty()) {
      stream->feed.wind_down();
      loader->head_start = stream;
    }
    stream.reset();
  }

  std::shared_ptr<State> loader;
  LoaderSetup& setup;
  bool is_given;
  int64_t turn = ++loader->turn;
  int64_t epoch = 0;
  /// Null once the pass is over.
  std::shared_ptr<State::DealtFeed> stream;
  bool is_whole_epoch = true;
  bool was_asked_for_any = false;
  /// The samples handed out so far.
  int64_t in_pass = 0;
  Stopwatch since_counted;
};

std::optional<Batch> Loader::Pass::next() {
  try {
    return progress_->next();
  } catch (...) {
    progress_->stream.reset();
    throw;
  }
}

bool Loader::Pass::wait(double seconds) {
  return progress_->wait(seconds);
}

Loader::Loader(const Images& images, const transforms::Compose& transforms,
               const LoaderOptions& options) {
  check_defaults(images, options);
  LoaderOptions paired = options;
  if (options.masks) {
    paired.masks = masks_in_order(images, *options.masks);
  }
  const auto setup =
      std::make_shared<LoaderSetup>(images, descriptions_of(transforms), paired, !options.masks);
  state_ = std::make_shared<State>(State{setup, setup->positions()});
  setup->stats.threads = state_->threads;
}

int64_t Loader::size(std::optional<int64_t> positions) const {
  return batches_of_rank(positions.value_or(std::ssize(state_->positions)),
                         positions ? Dealt::given_positions : Dealt::whole_source,
                         state_->setup->options);
}

Loader::Pass Loader::pass() {
  return Pass(std::make_shared<Pass::Progress>(state_, std::nullopt));
}

Loader::Pass Loader::pass(std::span<const int64_t> positions) {
  return Pass(std::make_shared<Pass::Progress>(state_, positions));
}

void Loader::set_epoch(int64_t epoch) {
  if (!state_->resumes || epoch != state_->position.epoch) {
    seek({epoch});
  }
}

LoaderPosition Loader::position() const {
  return state_->position;
}

int64_t Loader::coming_epoch() const {
  return state_->position.epoch + (state_->resumes ? 0 : 1);
}

void Loader::seek(const LoaderPosition& position) {
  if (position.epoch < 0 || position.batches < 0 || position.batches > int64_t{1} << 32) {
    detail::refuse(
        fmt::format("there is no batch {} of epoch {}", position.batches, position.epoch));
  }
  state_->position = position;
  state_->resumes = true;
  ++state_->turn;
}

Sample Loader::sample(int64_t position, int64_t epoch) const {
  LoaderSetup& setup = *state_->setup;
  return make_sample(setup, setup.options, epoch, position);
}

LoaderStats Loader::stats() const {
  return state_->setup->stats_now();
}

}  // namespace calotype
