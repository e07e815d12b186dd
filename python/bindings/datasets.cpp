// What load(), prep() and Dataset are built on. Options come as text, by their names in the table.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "calotype/core/thread_pool.h"
#include "python/bindings/call.h"
#include "runtime/base/text.h"
#include "runtime/engine/load.h"
#include "runtime/plan/recipes.h"
#include "runtime/sources/labels/split_names.h"
#include "runtime/sources/shards.h"
#include "runtime/store/options/model_config.h"
#include "runtime/store/options/option_table.h"
#include "runtime/store/options/recipe_json.h"
#include "runtime/store/prep/prep_summary.h"
#include "runtime/store/reading/batch_maker.h"

namespace calotype::python {
namespace {

std::vector<int64_t> rows_if_any(nb::handle rows) {
  return rows.is_none() ? std::vector<int64_t>() : numbers_from(rows);
}

namespace fs = std::filesystem;
using namespace nb::literals;
using Paths = std::vector<fs::path>;

/// `given` maps the options' names to their text.
Settings with_choices(const Settings& settings, const nb::dict& given) {
  OptionChoices choices;
  for (const auto [key, value] : given) {
    const Option& option = option_named(nb::cast<std::string>(key));
    try {
      choices.choose(option, nb::cast<std::string>(value));
    } catch (const Error& error) {
      throw error.about(option.name);
    }
  }
  return choices.applied_to(settings);
}

/// For each option: its name, its type, its help, and whether load() takes it.
nb::list describe_options() {
  nb::list options;
  for (const Option& option : option_table()) {
    options.append(nb::make_tuple(std::string(option.name),
                                  std::string(option_type_names[static_cast<size_t>(option.type)]),
                                  help_of(option, Spelling::name), option.applies_to_load));
  }
  return options;
}

/// Of a str for a path, bytes for an encoded image, or an array. It lasts as long as the object.
ImageInput input_from(nb::handle given) {
  if (nb::isinstance<nb::str>(given)) {
    return nb::cast<fs::path>(given);
  }
  return nb::isinstance<nb::bytes>(given) ? ImageInput(bytes_in(nb::borrow<nb::bytes>(given)))
                                          : tensor_from(given);
}

Tensor load_rows(const nb::list& images, const Settings& options) {
  std::vector<ImageInput> inputs;
  for (const nb::handle image : images) {
    inputs.push_back(input_from(image));
  }
  return made_without_gil([&] {
    const ThreadLimit limit(options.threads);
    return load_inputs(inputs, options.prep);
  });
}

/// Adds a file whose images Python has found. `owner` keeps `data` readable.
void add_indexed_file(Settings& options, const fs::path& source, const fs::path& data,
                      const nb::bytes& names, nb::handle offsets, nb::handle sizes,
                      nb::handle labels, const std::vector<std::string>& classes,
                      bool sorts_classes, nb::handle owner) {
  options.prep.sources.indexed.push_back(std::make_shared<const IndexedFile>(IndexedFile{
      source, data, std::string(text_of(bytes_in(names))), numbers_from(offsets),
      numbers_from(sizes), numbers_from(labels), classes, sorts_classes, kept_alive(owner)}));
}

/// Returns the summary as JSON.
std::string prep_watched(const Paths& sources, const std::optional<fs::path>& list,
                         const fs::path& output, const Settings& options, Watch& watch) {
  PrepOptions given = options.prep;
  given.list = list.value_or(fs::path());
  given.interrupt = &watch.interrupt;
  given.on_warning = [&](const std::string& message) { watch.warn(message); };
  given.on_progress = [&](size_t done, size_t total) {
    watch.total = total;
    watch.done = done;
  };
  PrepSummary summary;
  std::vector<std::string> notes;
  given.on_note = [&](const std::string& note) { notes.push_back(note); };
  run_without_gil([&] {
    const ThreadLimit limit(options.threads);
    summary = prep(sources, output, given);
  });
  Json report = summary_to_json(output, given, summary);
  report["notes"] = notes;
  report["skipped_files"] = Json::array();
  for (const auto& [path, reason] : summary.skipped) {
    report["skipped_files"].push_back(
        Json::array({name_to_json(path.native()), name_to_json(reason)}));
  }
  return dump_json(report);
}

Tensor labels_of(const DatasetReader& reader) {
  const Tensor labels = empty({reader.size()}, DType::i64);
  for (const DatasetReader::Part& part : reader.parts()) {
    std::ranges::copy(part.labels, labels.data<int64_t>() + part.first);
  }
  return labels;
}

/// For each part: its path, its index's head as JSON, whether that is untouched, and its rows.
nb::list parts_of(const DatasetReader& reader) {
  nb::list parts;
  for (const DatasetReader::Part& part : reader.parts()) {
    const Index& index = part.stored.store.index;
    parts.append(nb::make_tuple(part.stored.path, dump_json(index.head), index.is_untouched,
                                Tensor(part.rows)));
  }
  return parts;
}

/// Each row's source number and its path there.
nb::list files_of(const DatasetReader& reader, size_t part) {
  nb::list files;
  for (const Record& row : reader.parts().at(part).stored.store.index.rows) {
    files.append(nb::make_tuple(row.source, decoded_name(row.path)));
  }
  return files;
}

void add_reading(nb::module_& module) {
  nb::class_<DatasetReader>(module, "Reader")
      .def("__len__", &DatasetReader::size)
      .def("parts", parts_of)
      .def("labels", labels_of)
      .def("files", files_of)
      .def("recipe",
           [](const DatasetReader& reader) { return dump_json(recipe_to_json(reader.recipe())); });
  module.def("open_reader", [](const Paths& arrays, bool partial) {
    return made_without_gil([&] { return std::make_shared<DatasetReader>(arrays, partial); });
  });
  nb::class_<BatchMaker>(module, "BatchMaker")
      .def(
          "__init__",
          [](BatchMaker* self, const std::shared_ptr<DatasetReader>& reader,
             const nb::dict& given) {
            const PrepOptions options =
                with_choices({{.recipe = reader->recipe(), .chosen = {.scale = true}}}, given).prep;
            check_scale(options.recipe, options.chosen);
            new (self) BatchMaker(reader, options.recipe, options.schedule);
          })
      .def(
          "make",
          [](const BatchMaker& maker, nb::handle rows, nb::handle coming) {
            return made_without_gil([&, wanted = numbers_from(rows), later = rows_if_any(coming)] {
              return maker.make(wanted, later);
            });
          },
          "rows"_a, "coming"_a = nb::none());
  nb::class_<BatchQueue>(module, "BatchQueue")
      .def(nb::init<std::shared_ptr<BatchMaker>>())
      .def("is_usable", &BatchQueue::is_usable)
      .def(
          "add",
          [](BatchQueue& queue, nb::handle rows, nb::handle coming) {
            queue.add(numbers_from(rows), rows_if_any(coming));
          },
          "rows"_a, "coming"_a.none())
      .def("take",
           [](BatchQueue& queue) { return made_without_gil([&] { return queue.take(); }); });
}

}  // namespace

void add_datasets(nb::module_& module) {
  nb::class_<Settings>(module, "Options").def("add_indexed_file", add_indexed_file);
  module.def("expand_braces", [](const fs::path& pattern) {
    nb::list names;
    for (const std::string& name : expand_braces(pattern)) {
      names.append(decoded_name(name));
    }
    return names;
  });
  module.def("train_beside", train_beside);
  module.def("parse_config", [](const nb::dict& given, const std::string& config) {
    return with_choices(
        {{.recipe = recipe_from_config(parse_json(config)), .chosen = chosen_by_config}}, given);
  });
  module.def("option_table", describe_options);
  module.def(
      "parse_options",
      [](const nb::dict& given, const std::optional<fs::path>& like, Watch& watch) {
        const auto warn = [&](const std::string& message) { watch.warn(message); };
        return with_choices({like ? options_like(*like, warn) : PrepOptions()}, given);
      },
      "given"_a, "like"_a.none(), "watch"_a);
  module.def("parse_options",
             [](const nb::dict& given, const DatasetReader& like, Watch& /*watch*/) {
               const StoredDataset& stored = like.parts()[0].stored;
               return with_choices({{.recipe = stored.recipe,
                                     .classes = stored.classes,
                                     .chosen = chosen_in(stored.store.index)}},
                                   given);
             });
  module.def("load", load_rows);
  module.def("decode", [](nb::handle image, const Settings& options) {
    return made_without_gil(
        [&, input = input_from(image)] { return decode_input(input, options.prep); });
  });
  module.def("prep", prep_watched, "sources"_a, "list"_a.none(), "output"_a, "options"_a,
             "watch"_a);
  add_reading(module);
}

}  // namespace calotype::python
