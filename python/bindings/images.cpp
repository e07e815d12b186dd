#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "calotype/loader/images.h"
#include "python/bindings/call.h"
#include "runtime/sources/images/images.h"
#include "runtime/sources/scan.h"
#include "runtime/store/options/option_table.h"
#include "runtime/store/reading/reader.h"

// What Images is built on.
namespace calotype::python {
namespace {

using FilePaths = std::vector<std::filesystem::path>;

/// Returns the images, and what Listing::columns holds.
nb::tuple scan_images(const FilePaths& sources, const Settings& options,
                      const std::vector<std::string>& columns, bool keeps_strays) {
  const SourceOptions& given = options.prep.sources;
  Columns found;
  const std::shared_ptr<Images> images = made_without_gil([&] {
    Listing listing =
        scan(sources, {.sources = given, .columns = columns, .needs_labels = !keeps_strays});
    found = std::move(listing.columns);
    return std::make_shared<Images>(
        images_of(std::move(listing), sources,
                  keeps_strays || !given.labels.empty() || !columns.empty(), given));
  });
  const auto bytes_of = [](const std::string& text) { return nb::bytes(text.data(), text.size()); };
  nb::list texts;
  for (const Texts& column : found.texts) {
    texts.append(nb::make_tuple(bytes_of(column.bytes), tensor_of_numbers(column.ends)));
  }
  return nb::make_tuple(*images, texts, tensor_of_numbers(found.lines),
                        tensor_of_numbers(found.files), bytes_of(found.json_lines),
                        found.has_semicolons);
}

/// Each code is a position in `names`, or without those a number. -2 is no label. Returns the
/// labels and the classes.
nb::tuple number_labels(nb::handle codes, const std::optional<FilePaths>& names,
                        const Settings& options) {
  Listing listing;
  listing.sources.resize(1);
  for (const int64_t code : numbers_from(codes)) {
    listing.entries.push_back(
        {.path = "", .label = code < -1 ? std::nullopt : std::optional<int>(code)});
  }
  const LabelSet set =
      names ? LabelSet{LabelSet::Kind::texts, {names->begin(), names->end()}} : LabelSet();
  run_without_gil([&] { number_classes(listing, std::array{&set}, options.prep.sources); });
  std::vector<int64_t> labels;
  labels.reserve(listing.entries.size());
  for (const Entry& entry : listing.entries) {
    labels.push_back(entry.label.value_or(-1));
  }
  nb::list classes;
  for (const std::string& name : listing.classes) {
    classes.append(decoded_name(name));
  }
  return nb::make_tuple(tensor_of_numbers(labels), classes);
}

/// The positions of the images that have a mask, and those of their masks.
std::pair<Tensor, Tensor> paired_with_masks(const Images& images, const Images& masks) {
  std::vector<int64_t> pairs = made_without_gil([&] { return pair_masks(images, masks); });
  const std::vector<int64_t> positions =
      made_without_gil([&] { return positions_with_masks(images, pairs); });
  std::erase(pairs, -1);
  return {tensor_of_numbers(positions), tensor_of_numbers(pairs)};
}

}  // namespace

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
  module.def("scan_images", scan_images);
  module.def("encoded_images",
             [](const nb::tuple& images, nb::handle labels, const FilePaths& classes) {
               std::vector<std::span<const uint8_t>> encoded;
               for (const nb::handle image : images) {
                 encoded.push_back(bytes_in(nb::cast<nb::bytes>(image)));
               }
               return Images::encoded(encoded, numbers_from(labels),
                                      {classes.begin(), classes.end()}, kept_alive(images));
             });
  module.def("paired_with_masks", paired_with_masks);
  // The classes come as paths, since a folder's name need not be UTF-8.
  module.def("list_images",
             [](const FilePaths& files, nb::handle labels, const FilePaths& classes) {
               return Images(files, numbers_from(labels), {classes.begin(), classes.end()});
             });
  module.def("prepared_images", [](const std::shared_ptr<DatasetReader>& reader,
                                   bool reads_pixels) { return images_of(reader, reads_pixels); });
  module.def("number_labels", number_labels, nb::arg("codes"), nb::arg("names").none(),
             nb::arg("options"));
  module.def("has_file", [](const Images& images, const std::filesystem::path& file) {
    return made_without_gil([&] {
      const std::optional<FileId> id = id_of(file);
      for (int64_t position = 0; id && position < images.size(); ++position) {
        if (id_of(images.path(position)) == id) {
          return true;
        }
      }
      return false;
    });
  });
  module.def("split_positions", [](const Images& images, double share, uint64_t seed) {
    const auto [rest, part] =
        made_without_gil([&] { return split_positions(images.catalog(), share, seed); });
    return std::pair(tensor_of_numbers(rest), tensor_of_numbers(part));
  });
}

}  // namespace calotype::python
