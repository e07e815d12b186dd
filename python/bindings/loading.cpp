#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "calotype/loader/loader.h"
#include "python/bindings/call.h"
#include "python/bindings/transforms.h"
#include "runtime/core/text.h"
#include "runtime/dataset/inspect/sheet.h"
#include "runtime/dataset/store/reader.h"
#include "runtime/loader/masks.h"
#include "runtime/loader/sample_source.h"
#include "runtime/loader/split.h"
#include "runtime/options/option_table.h"

// What Images and Loader are built on.
namespace calotype::python {
namespace {

using namespace nb::literals;
using FilePaths = std::vector<std::filesystem::path>;

Tensor tensor_of_numbers(const std::vector<int64_t>& numbers) {
  return wrap(numbers.data(), {std::ssize(numbers)}).clone();
}

void add_images(nb::module_& module) {
  nb::class_<Images>(module, "Images")
      .def("__len__", &Images::size)
      .def("classes",
           [](const Images& images) {
             nb::list names;
             for (const std::string& name : images.classes()) {
               names.append(decoded_name(name));
             }
             return names;
           })
      .def("labels",
           [](const Images& images) {
             std::vector<int64_t> labels(images.size());
             for (int64_t position = 0; position < images.size(); ++position) {
               labels[position] = images.label(position);
             }
             return tensor_of_numbers(labels);
           })
      .def("path", [](const Images& images,
                      int64_t position) { return decoded_name(images.path(position)); })
      .def("subset", [](const Images& images, nb::handle positions) {
        return images.subset(numbers_from(positions));
      });
  module.def("scan_images", [](const FilePaths& sources, const Settings& options) {
    return made_without_gil(
        [&] { return std::make_shared<Images>(sources, options.prep.sources); });
  });
  module.def("encoded_images",
             [](const nb::tuple& images, nb::handle labels, const FilePaths& classes) {
               std::vector<std::span<const uint8_t>> encoded;
               for (const nb::handle image : images) {
                 encoded.push_back(bytes_in(nb::cast<nb::bytes>(image)));
               }
               return Images::encoded(encoded, numbers_from(labels),
                                      {classes.begin(), classes.end()}, kept_alive(images));
             });
  module.def("positions_with_masks", [](const Images& images, const Images& masks) {
    return tensor_of_numbers(made_without_gil([&] { return positions_with_masks(images, masks); }));
  });
  // The classes come as paths, since a folder's name need not be UTF-8.
  module.def("list_images",
             [](const FilePaths& files, nb::handle labels, const FilePaths& classes) {
               return Images(files, numbers_from(labels), {classes.begin(), classes.end()});
             });
  module.def("prepared_images", [](const std::shared_ptr<DatasetReader>& reader) {
    return Images(source_of(reader));
  });
  module.def("split_positions", [](nb::handle labels, double share, uint64_t seed) {
    const auto [rest, part] = split_positions(numbers_from(labels), share, seed);
    return std::pair(tensor_of_numbers(rest), tensor_of_numbers(part));
  });
}

Loader make_loader(const Images& images, nb::handle descriptions, const nb::kwargs& given) {
  LoaderOptions options;
  const auto read = [&]<typename Type>(const char* name, Type& member) {
    member = given.contains(name) ? nb::cast<Type>(given[name]) : member;
  };
  read("batch_size", options.batch_size);
  read("shuffle", options.shuffle);
  read("seed", options.seed);
  read("drop_last", options.drop_last);
  read("rank", options.rank);
  read("world_size", options.world_size);
  read("positions_are_dealt", options.positions_are_dealt);
  read("apply_exif", options.apply_exif);
  read("strict", options.strict);
  read("one_by_one", options.one_by_one);
  if (given.contains("masks") && !given["masks"].is_none()) {
    options.masks = nb::cast<Images>(given["masks"]);
  }
  options.color =
      static_cast<Color>(position_of(nb::cast<std::string>(given["color"]), color_names, "color"));
  return {images, transforms_from(descriptions), options};
}

nb::object next_batch(Loader::Pass& pass) {
  const std::optional<Batch> batch = made_without_gil([&] { return pass.next(); });
  if (!batch) {
    return nb::none();
  }
  return nb::make_tuple(batch->images, batch->labels, batch->positions, batch->seeds,
                        batch->is_complete, batch->masks);
}

nb::dict stats_of(const Loader& loader) {
  const LoaderStats stats = loader.stats();
  nb::dict all;
  all["batches"] = stats.batches;
  all["samples"] = stats.samples;
  all["skipped"] = stats.skipped;
  all["threads"] = stats.threads;
  all["elapsed_seconds"] = stats.elapsed;
  all["waited_seconds"] = stats.waited;
  all["reading_seconds"] = stats.reading;
  all["decoding_seconds"] = stats.decoding;
  all["transforming_seconds"] = stats.transforming;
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
  add_images(module);
  nb::class_<Loader::Pass>(module, "Pass")
      .def("wait",
           [](Loader::Pass& pass, double seconds) {
             return made_without_gil([&] { return pass.wait(seconds); });
           })
      .def("next", next_batch)
      .def("close", [](Loader::Pass& pass) { pass = Loader::Pass(nullptr); });
  nb::class_<Loader>(module, "Loader")
      .def("size", &Loader::size, "positions"_a.none())
      .def(
          "start",
          [](Loader& loader, nb::handle positions) {
            return positions.is_none() ? loader.pass() : loader.pass(numbers_from(positions));
          },
          "positions"_a.none())
      .def("set_epoch", &Loader::set_epoch)
      .def("coming_epoch", &Loader::coming_epoch)
      .def("position",
           [](const Loader& loader) {
             return std::pair(loader.position().epoch, loader.position().batches);
           })
      .def("seek",
           [](Loader& loader, int64_t epoch, int64_t batches) { loader.seek({epoch, batches}); })
      .def("sample",
           [](const Loader& loader, int64_t position, int64_t epoch) {
             const Sample sample = made_without_gil([&] { return loader.sample(position, epoch); });
             return nb::make_tuple(sample.image, sample.seed, sample.draws, sample.mask);
           })
      .def("stats", stats_of);
  module.def("make_loader", make_loader);
  module.def("draw_sheet", sheet_of);
}

}  // namespace calotype::python
