#include "calotype/loader/loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "calotype/core/thread_pool.h"
#include "calotype/core/warnings.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/io/failures.h"
#include "runtime/loader/feed.h"

namespace calotype {

struct Loader::State {
  std::shared_ptr<LoaderSetup> setup;
  LoaderPosition position = {};
  /// Whether the next pass starts at `position`, and not at the start of its epoch.
  bool resumes = false;
  /// Whether the last batch is out, though the pass has not been asked for another.
  bool is_epoch_spent = false;
  /// Counts the calls of seek(). A pass from before the latest no longer moves the position.
  int64_t seeks = 0;
  /// Left by a finished pass, with the next epoch's first batches.
  std::unique_ptr<Feed> head_start = nullptr;
  std::set<std::filesystem::path> named_as_skipped = {};
  LoaderStats stats = {};

  void move_to(const LoaderPosition& to, bool resume) {
    position = to;
    resumes = resume;
    is_epoch_spent = false;
  }

  /// Rethrows, unless the failure is one to skip.
  void skip(const std::exception_ptr& failure, int64_t image) {
    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      if (setup->options.strict || !is_fault_of_image(error)) {
        throw;
      }
      if (named_as_skipped.insert(setup->images.path(image)).second) {
        warn(fmt::format("skipped {}", error.what()));
      }
    }
  }
};

struct Loader::Pass::Progress {
  Progress(std::shared_ptr<State> loader_state, std::optional<std::span<const int64_t>> positions)
      : loader(std::move(loader_state)), setup(*loader->setup), is_given(positions.has_value()) {
    if (loader->is_epoch_spent) {
      loader->move_to({loader->position.epoch + 1}, false);
    }
    const LoaderPosition start{loader->position.epoch,
                               loader->resumes ? loader->position.batches : 0};
    feed = std::move(loader->head_start);
    if (!feed || !feed->is_usable() || is_given || feed->order().epoch() != start.epoch ||
        start.batches != 0) {
      feed.reset();
      feed = std::make_unique<Feed>(
          loader->setup, EpochOrder(setup.images.size(), positions, start.epoch, setup.options),
          start.batches * setup.options.batch_size, !is_given);
    }
    loader->move_to(start, start.batches != 0);
    is_whole_epoch = start.batches == 0;
    feed->start();
  }

  bool wait(double seconds) {
    if (feed && !feed->is_usable()) {
      throw Error(ErrorCode::unavailable, "a pass cannot go on after a fork; start a new one");
    }
    const Stopwatch waiting;
    const bool is_ready = !feed || feed->is_at_end() || feed->wait(seconds);
    loader->stats.waited += waiting.seconds();
    loader->stats.elapsed += std::exchange(since_counted, Stopwatch()).seconds();
    return is_ready;
  }

  std::optional<Batch> next() {
    while (feed) {
      while (!wait(60)) {
      }
      if (feed->is_at_end()) {
        finish();
      } else if (std::optional<Batch> batch = take()) {
        return batch;
      }
    }
    return std::nullopt;
  }

  /// Nothing if all that was taken is skipped.
  std::optional<Batch> take() {
    const int64_t batch_size = setup.options.batch_size;
    Stack stack = feed->take();
    drop_failures(stack);
    in_batch += std::ssize(stack.members);
    if (feed->taken() % batch_size != 0 && !feed->is_at_end()) {
      return stack.members.empty() ? std::nullopt : std::optional(batch_of(stack, false));
    }
    if (seeks == loader->seeks) {
      loader->move_to({feed->order().epoch(), (feed->taken() + batch_size - 1) / batch_size},
                      false);
      loader->is_epoch_spent = feed->is_at_end();
    }
    if (std::exchange(in_batch, 0) == 0) {
      if (setup.options.world_size == 1) {
        return std::nullopt;
      }
      stack = stand_in();
    }
    ++loader->stats.batches;
    return batch_of(stack, true);
  }

  /// Closes the gaps that skipped images leave, and checks that the others have one shape.
  void drop_failures(Stack& stack) const {
    const ThreadLimit alone(1);
    LoaderStats& stats = loader->stats;
    std::vector<Stack::Member> kept;
    for (int64_t k = 0; k < std::ssize(stack.members); ++k) {
      const Stack::Member& member = stack.members[k];
      if (member.failure) {
        loader->skip(member.failure, member.id.position);
        ++stats.skipped;
        continue;
      }
      if (!kept.empty() && member.shape != kept[0].shape) {
        refuse_shapes(kept[0], member);
      }
      if (k != std::ssize(kept)) {
        stack.images[std::ssize(kept)].copy_(stack.images[k]);
      }
      kept.push_back(member);
      stats.reading += member.times.reading;
      stats.decoding += member.times.decoding;
      stats.transforming += member.times.resizing;
    }
    stack.images = stack.images.slice(0, 0, std::ssize(kept));
    stack.members = std::move(kept);
  }

  [[noreturn]] void refuse_shapes(const Stack::Member& a, const Stack::Member& b) const {
    const auto describe = [&](const Stack::Member& member) {
      return fmt::format("{} has the shape {}",
                         printable(setup.images.path(member.id.position).native()),
                         to_string(member.shape));
    };
    detail::refuse(
        fmt::format("the images of a batch must end up in one size, but {}, and {}. Add "
                    "RandomResizedCrop, Resize((height, width)), or Resize and then CenterCrop",
                    describe(a), describe(b)));
  }

  /// The next image of the source that can be read, for a batch that would be empty.
  [[nodiscard]] Stack stand_in() const {
    MemoryBudget budget(decoding_budget);
    SampleMaker maker(setup, budget);
    const int64_t last = feed->order()[feed->taken() - 1].position;
    for (int64_t k = 1; k < setup.images.size(); ++k) {
      const SampleId id =
          sample_id(setup.options.seed, feed->order().epoch(), (last + k) % setup.images.size());
      try {
        const Tensor image = maker.make(id);
        return {{{.id = id, .mask = maker.mask()}}, image.unsqueeze(0)};
      } catch (const Error&) {
        loader->skip(std::current_exception(), id.position);
      }
    }
    throw Error(ErrorCode::bad_data, "no image could be read");
  }

  Batch batch_of(const Stack& stack, bool is_complete) {
    const int64_t count = std::ssize(stack.members);
    Batch batch{stack.images.to(setup.options.device),
                empty({count}, DType::i64),
                empty({count}, DType::i64),
                {},
                is_complete};
    for (int64_t k = 0; k < count; ++k) {
      const SampleId& id = stack.members[k].id;
      batch.labels.data<int64_t>()[k] = setup.images.label(id.position);
      batch.positions.data<int64_t>()[k] = id.position;
      batch.seeds.push_back(id.seed);
    }
    batch.labels = batch.labels.to(setup.options.device);
    if (setup.masks && count > 0) {
      const Dims& sides = stack.members[0].mask.shape();
      const Tensor masks = setup.mask_buffers->take({count, sides[0], sides[1]}, DType::i64);
      for (int64_t k = 0; k < count; ++k) {
        masks[k].copy_(stack.members[k].mask);
      }
      batch.masks = masks.to(setup.options.device);
    }
    loader->stats.samples += count;
    in_pass += count;
    return batch;
  }

  void finish() {
    if (is_whole_epoch && in_pass == 0 && feed->order().size() > 0) {
      throw Error(ErrorCode::bad_data, "no image could be read");
    }
    if (seeks == loader->seeks) {
      loader->move_to({feed->order().epoch() + 1}, false);
    }
    if (!is_given) {
      feed->turn_epoch();
      loader->head_start = std::move(feed);
    }
    feed.reset();
  }

  std::shared_ptr<State> loader;
  LoaderSetup& setup;
  bool is_given;
  int64_t seeks = loader->seeks;
  bool is_whole_epoch = true;
  /// Null once the pass is over.
  std::unique_ptr<Feed> feed;
  /// The samples handed out so far.
  int64_t in_batch = 0;
  int64_t in_pass = 0;
  Stopwatch since_counted;
};

std::optional<Batch> Loader::Pass::next() {
  try {
    return progress_->next();
  } catch (...) {
    progress_->feed.reset();
    throw;
  }
}

bool Loader::Pass::wait(double seconds) {
  return progress_->wait(seconds);
}

Loader::Loader(const Images& images, const transforms::Compose& transforms,
               const LoaderOptions& options)
    : state_(std::make_shared<State>(
          State{std::make_shared<LoaderSetup>(images, transforms, options)})) {
  state_->stats.threads = state_->setup->threads;
}

int64_t Loader::size(std::optional<int64_t> positions) const {
  const LoaderSetup& setup = *state_->setup;
  const int64_t samples = samples_of_rank(positions.value_or(setup.images.size()),
                                          positions.has_value(), setup.options);
  return samples == 0 ? 0 : (samples - 1) / setup.options.batch_size + 1;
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
  return state_->position.epoch + (state_->is_epoch_spent ? 1 : 0);
}

void Loader::seek(const LoaderPosition& position) {
  if (position.epoch < 0 || position.batches < 0 || position.batches > int64_t{1} << 32) {
    detail::refuse(
        fmt::format("there is no batch {} of epoch {}", position.batches, position.epoch));
  }
  state_->move_to(position, true);
  ++state_->seeks;
}

Sample Loader::sample(int64_t position, int64_t epoch) const {
  LoaderSetup& setup = *state_->setup;
  const SampleId id =
      sample_id(setup.options.seed, epoch, checked_position(position, setup.images.size()));
  MemoryBudget budget(decoding_budget);
  Json draws;
  SampleMaker maker(setup, budget);
  const Tensor image = maker.make(id, &draws);
  return {image, id.seed, dump_json(draws), setup.masks ? maker.mask().to(DType::i64) : Tensor()};
}

LoaderStats Loader::stats() const {
  return state_->stats;
}

}  // namespace calotype
