// A loader's samples one at a time, for the steps that run in Python.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <sys/mman.h>

#include <cerrno>

#include "calotype/core/error.h"
#include "python/bindings/call.h"
#include "python/bindings/plans.h"
#include "runtime/base/stopwatch.h"
#include "runtime/engine/loader/sample_maker.h"

namespace calotype::python {
namespace {

/// A larger file is read as it is decoded.
constexpr uint64_t most_file_bytes = 64 << 20;

std::array<double, 3> seconds_of(const StageTimes& times) {
  return {times.reading, times.decoding, times.resizing};
}

struct SampleReader {
  explicit SampleReader(std::shared_ptr<LoaderSetup> shared) : setup(std::move(shared)) {}

  std::shared_ptr<LoaderSetup> setup;
  MemoryBudget budget{decoding_budget};
  ReadAhead ahead;
  SampleMaker maker{*setup, budget, ahead};
};

/// Nothing unless it is a JPEG whose picture is the same under any loader's options as in ct.open.
std::optional<ReadFile> plain_jpeg_in(ByteSource& source, bool apply_exif) {
  std::vector<uint8_t> bytes(32);
  bytes.resize(source.read_at(0, bytes));
  if (format_of(bytes) != Format::jpeg || source.size() > most_file_bytes) {
    return std::nullopt;
  }
  bytes.resize(source.size());
  bytes.resize(source.read_at(0, bytes));
  MemorySource memory(bytes);
  const ImageHeader header = read_image_header(memory);
  if (header.bit_depth != 8 || (apply_exif && header.orientation != 1) ||
      int64_t{header.width} * header.height > ImageSettings().max_pixels) {
    return std::nullopt;
  }
  return ReadFile{.bytes = std::move(bytes), .size = {header.width, header.height}};
}

/// If it gives nothing, make() must follow.
std::optional<ReadFile> read_plain_jpeg(SampleReader& reader, int64_t position) {
  LoaderSetup& setup = *reader.setup;
  const LoaderOptions& options = setup.options;
  if (options.color != Color::rgb || options.depth != 8 || setup.masks) {
    return std::nullopt;
  }
  const Stopwatch watch;
  try {
    std::unique_ptr<ByteSource> source =
        reader.ahead.take(position, [&] { return setup.open_unless_cached(position); });
    std::optional<ReadFile> file =
        source ? plain_jpeg_in(*source, options.apply_exif) : std::nullopt;
    if (!file || setup.cache.has_room_for(3 * file->size.width * file->size.height)) {
      reader.ahead.put_back(position, std::move(source));
      return std::nullopt;
    }
    file->is_known_whole = setup.is_known_whole[position];
    file->times.reading = watch.seconds();
    return file;
  } catch (const Error&) {
    // The usual way meets it too, and names the file.
    return std::nullopt;
  }
}

/// The image, the mask or None, whether it had a new remark, and the seconds of each stage.
nb::tuple make(SampleReader& reader, int64_t position, uint64_t seed) {
  MadeSample sample{{position, seed}};
  const Remarks before = reader.setup->remarked;
  run_without_gil([&] {
    const ThreadLimit alone(1);
    reader.maker.make(sample);
    if (sample.failure) {
      std::rethrow_exception(sample.failure);
    }
  });
  return nb::make_tuple(sample.image, reader.setup->masks ? nb::cast(sample.mask) : nb::none(),
                        reader.setup->remarked != before, seconds_of(sample.times));
}

}  // namespace

void add_samples(nb::module_& module) {
  // Some Pythons, such as those built for an old glibc, lack os.memfd_create.
  module.def("new_memory_file", [] {
    const int descriptor = memfd_create("calotype-batch", MFD_CLOEXEC);
    if (descriptor < 0) {
      throw system_failure("cannot share memory with the workers", errno);
    }
    return descriptor;
  });
  nb::class_<ReadFile>(module, "ReadFile")
      .def("size",
           [](const ReadFile& file) { return std::pair(file.size.width, file.size.height); })
      .def("seconds", [](const ReadFile& file) { return seconds_of(file.times); })
      .def_ro("has_remark", &ReadFile::has_remark);
  nb::class_<SampleReader>(module, "SampleReader")
      .def(nb::init<std::shared_ptr<LoaderSetup>>())
      .def("make", make)
      .def("foresee",
           [](SampleReader& reader, int64_t position) {
             foresee_sample(reader.setup, position, reader.ahead);
           })
      .def("read_plain_jpeg", [](SampleReader& reader, int64_t position) {
        return made_without_gil([&] { return read_plain_jpeg(reader, position); });
      });
}

}  // namespace calotype::python
