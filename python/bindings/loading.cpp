#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "calotype/core/thread_pool.h"
#include "python/bindings/call.h"
#include "runtime/base/machine.h"
#include "runtime/base/parallel.h"
#include "runtime/base/text.h"
#include "runtime/engine/loader/feed.h"
#include "runtime/store/inspect/sheet.h"

// What Loader is built on: a dealer makes requests for batches, and a feed makes their pictures.
namespace calotype::python {
namespace {

using namespace nb::literals;

/// `given` has the members that differ from the defaults.
LoaderOptions loader_options_from(const nb::dict& given) {
  LoaderOptions options;
  const auto read = [&]<typename Type>(const char* name, Type& member) {
    member = given.contains(name) ? nb::cast<Type>(given[name]) : member;
  };
  read("batch_size", options.batch_size);
  read("shuffle", options.shuffle);
  read("seed", options.seed);
  read("drop_last", options.drop_last);
  read("pad", options.pad);
  read("evens_out", options.evens_out);
  read("rank", options.rank);
  read("world_size", options.world_size);
  read("positions_are_dealt", options.positions_are_dealt);
  read("draws_branch", options.draws_branch);
  read("apply_exif", options.apply_exif);
  read("strict", options.strict);
  read("skips_any_number", options.skips_any_number);
  read("masks", options.masks);
  read("color_is_chosen", options.color_is_chosen);
  read("depth", options.depth);
  read("cache_bytes", options.cache_bytes);
  if (given.contains("alpha") && !given["alpha"].is_none()) {
    options.alpha = static_cast<Alpha>(
        position_of(nb::cast<std::string>(given["alpha"]), alpha_names, "alpha"));
  }
  if (given.contains("color")) {
    options.color = static_cast<Color>(
        position_of(nb::cast<std::string>(given["color"]), color_names, "color"));
  }
  check_sharing(options);
  return options;
}

template <typename Member>
auto list_of(const std::vector<SampleId>& samples, Member SampleId::* member) {
  std::vector<Member> values;
  values.reserve(samples.size());
  for (const SampleId& id : samples) {
    values.push_back(id.*member);
  }
  return values;
}

void add_dealing(nb::module_& module) {
  nb::class_<BatchRequest>(module, "BatchRequest")
      .def(
          "__init__",
          [](BatchRequest* self, const std::vector<int64_t>& positions,
             const std::vector<uint64_t>& seeds, int64_t images, int64_t least,
             const BatchRequest* like) {
            BatchRequest request = like == nullptr ? BatchRequest() : *like;
            request.samples.clear();
            request.least = least;
            for (size_t k = 0; k < positions.size(); ++k) {
              request.samples.push_back({checked_position(positions[k], images), seeds.at(k)});
            }
            if (positions.empty()) {
              detail::refuse("a batch needs at least one position");
            }
            new (self) BatchRequest(std::move(request));
          },
          "positions"_a, "seeds"_a, "images"_a, "least"_a, "like"_a.none())
      .def(
          "positions",
          [](const BatchRequest& request) { return list_of(request.samples, &SampleId::position); })
      .def("seeds",
           [](const BatchRequest& request) { return list_of(request.samples, &SampleId::seed); })
      .def_rw("least", &BatchRequest::least)
      .def_ro("number", &BatchRequest::number)
      .def_ro("is_last", &BatchRequest::is_last)
      .def_ro("digest", &BatchRequest::digest);
  nb::enum_<Dealt>(module, "Dealt")
      .value("whole_source", Dealt::whole_source)
      .value("given_positions", Dealt::given_positions)
      .value("given_batches", Dealt::given_batches);
  nb::class_<Dealer>(module, "Dealer")
      .def("__init__",
           [](Dealer* self, const LoaderSetup& setup, Dealt dealt, int64_t epoch,
              const nb::dict& given) {
             const LoaderOptions options = loader_options_from(given);
             dealt == Dealt::whole_source ? new (self) Dealer(setup.positions(), epoch, options)
                                          : new (self)
                                                Dealer(dealt, setup.images.size(), epoch, options);
           })
      .def("wanted", &Dealer::wanted)
      .def("add", [](Dealer& dealer, nb::handle positions) { dealer.add(numbers_from(positions)); })
      .def("end", &Dealer::end)
      .def("next", &Dealer::next);
  module.def("samples_of_rank", [](int64_t units, Dealt dealt, const nb::dict& options) {
    return samples_of_rank(units, dealt, loader_options_from(options));
  });
  module.def("batches_of_rank", [](int64_t units, Dealt dealt, const nb::dict& options) {
    return batches_of_rank(units, dealt, loader_options_from(options));
  });
}

/// The positions, the seeds, the images, the masks, and what was newly skipped. Images and masks
/// are a tensor each, or lists if their shapes differ.
nb::tuple parts_of(const Delivery& delivery) {
  std::vector<SampleId> ids;
  nb::list images;
  nb::list masks;
  for (const MadeSample& member : delivery.samples) {
    ids.push_back(member.id);
    if (!delivery.images && !member.is_the_callers) {
      images.append(member.image);
      masks.append(member.mask);
    }
  }
  return nb::make_tuple(
      tensor_of_numbers(list_of(ids, &SampleId::position)), list_of(ids, &SampleId::seed),
      delivery.images ? nb::cast(*delivery.images) : nb::object(images),
      delivery.images ? nb::cast(delivery.masks) : nb::object(masks), delivery.newly_skipped);
}

int threads_here() {
  return threads_of_rank(ranks_on_this_machine());
}

nb::dict stats_of(const LoaderSetup& setup) {
  const LoaderStats stats = setup.stats_now();
  nb::dict all;
  all["batches"] = stats.batches;
  all["samples"] = stats.samples;
  all["skipped"] = stats.skipped;
  all["threads"] = stats.threads > 0 ? stats.threads : threads_here();
  all["waited_seconds"] = stats.waited;
  all["reading_seconds"] = stats.reading;
  all["decoding_seconds"] = stats.decoding;
  all["transforming_seconds"] = stats.transforming;
  all["cached"] = stats.cached;
  all["cache_bytes"] = stats.cache_bytes;
  return all;
}

nb::bytes sheet_of(const nb::list& pictures,
                   const std::vector<std::array<std::string, 2>>& captions) {
  const Tensor first = tensor_from(pictures[0]);
  const std::vector<uint8_t> png =
      draw_sheet(static_cast<int>(captions.size()), {first.size(1), first.size(0)},
                 [&](int k) { return Tile{tensor_from(pictures[k]).contiguous(), captions[k]}; });
  return nb::bytes(png.data(), png.size());
}

}  // namespace

void add_loading(nb::module_& module) {
  nb::class_<LoaderSetup>(module, "LoaderSetup")
      .def("__init__",
           [](LoaderSetup* self, const Images& images, nb::handle descriptions,
              const nb::dict& options, bool gives_labels) {
             new (self) LoaderSetup(images, json_from(descriptions), loader_options_from(options),
                                    gives_labels);
           })
      .def("loaded", [](const LoaderSetup& setup) { return setup.positions().size(); })
      .def("sample",
           [](LoaderSetup& setup, int64_t position, int64_t epoch, const nb::dict& given) {
             const Sample sample = made_without_gil([&, options = loader_options_from(given)] {
               return make_sample(setup, options, epoch, position);
             });
             return nb::make_tuple(sample.image, sample.seed, sample.draws);
           })
      .def("loads", &LoaderSetup::loads)
      .def("check_skips",
           [](const LoaderSetup& setup, int64_t files, int64_t example) {
             setup.skips.check_count(files, printable(setup.images.path(example).native()));
           })
      .def("stats", stats_of);
  add_dealing(module);
  nb::class_<Feed>(module, "Feed")
      .def("__init__", [](Feed* self, const std::shared_ptr<LoaderSetup>& setup,
                          int threads) { new (self) Feed(setup, setup->stats.threads = threads); })
      .def("is_usable", &Feed::is_usable)
      .def("start", &Feed::start)
      .def("wind_down", &Feed::wind_down)
      .def("has_room", &Feed::has_room)
      .def("add", &Feed::add)
      .def("take",
           [](Feed& feed) { return parts_of(made_without_gil([&] { return feed.take(); })); })
      .def("expect", &Feed::expect)
      .def("settle", [](Feed& feed, const std::vector<size_t>& doubted) {
        return parts_of(made_without_gil([&] { return feed.settle(doubted); }));
      });
  module.def("threads_of_rank", threads_here);
  module.def("check_defaults", [](const Images& images, const nb::dict& given) {
    run_without_gil([&, options = loader_options_from(given)] { check_defaults(images, options); });
  });
  module.def("draw_sheet", sheet_of);
  module.def("gpu", gpu);
}

}  // namespace calotype::python
