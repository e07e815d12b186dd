#include "runtime/kernels/array_files/kernels.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "calotype/files/arrays.h"
#include "calotype/ops/elementwise.h"
#include "runtime/base/files/format.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/kernels/array_files/npy_file.h"
#include "runtime/kernels/array_files/slab_writer.h"
#include "runtime/kernels/array_files/wav.h"
#include "runtime/kernels/array_files/wav_layout.h"
#include "runtime/kernels/gather_steps.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;
using detail::Named;
using detail::Slab;
using detail::SlabWriter;

std::string name_of(const fs::path& path) {
  return printable(path.native());
}

/// An input that is read once, a slab at a time.
struct Input {
  explicit Input(const NpyFile& npy)
      : file(npy.file()), stored(npy.stored()), swapped(npy.swapped()) {}
  explicit Input(const MappedFile& raw)
      : file(raw), stored(raw.tensor(0, {std::ssize(raw.bytes())}, DType::u8)) {}

  [[nodiscard]] Tensor read(const Slab& slab) const {
    return in_native_order(slab.of(stored), swapped);
  }
  void release(const Slab& slab) const {
    if (const Tensor part = slab.of(stored); part.is_contiguous()) {
      file.release(bytes_of(part));
    }
  }

  MappedFile file;
  Tensor stored;
  bool swapped = false;
};

void check_arithmetic(std::string_view kernel, const Input& input) {
  try {
    detail::check_arithmetic(kernel, input.stored.dtype());
  } catch (const Error& error) {
    throw error.about(input.file.path().native());
  }
}

/// Appends the squares in the file's own order of elements.
WrittenFile append_squares(SlabWriter& writer, Input input, bool swap_back,
                           const Schedule& schedule) {
  check_arithmetic("square", input);
  const DType dtype = input.stored.dtype();
  WrittenFile written{FileKind::npy, std::string(long_name(dtype)), input.stored.shape(), {}};
  input.stored = (input.stored.is_contiguous() ? input.stored : input.stored.t()).flatten();
  writer.append(input.stored.shape(), dtype, [&](const Slab& slab, const Tensor& out) {
    written.note(square_out(out, input.read(slab), schedule));
    input.release(slab);
    if (swap_back) {
      swap_bytes(out);
    }
  });
  return written;
}

WrittenFile average_arrays(FileKind kind, Input a, Input b, const fs::path& output,
                           const Schedule& schedule) {
  detail::check_alike("average", {name_of(a.file.path()), &a.stored},
                      {name_of(b.file.path()), &b.stored});
  check_arithmetic("average", a);
  const DType dtype = a.stored.dtype();
  WrittenFile written{kind, std::string(long_name(dtype)), a.stored.shape(), {}};
  const bool fortran_order = !a.stored.is_contiguous() && !b.stored.is_contiguous();
  SlabWriter writer(output);
  if (kind == FileKind::npy) {
    writer.append(bytes_of(make_npy_header(dtype, written.shape, fortran_order)));
  }
  if (fortran_order) {
    a.stored = a.stored.t();
    b.stored = b.stored.t();
  }
  writer.append(a.stored.shape(), dtype, [&](const Slab& slab, const Tensor& out) {
    written.note(average_out(out, a.read(slab), b.read(slab), schedule));
    a.release(slab);
    b.release(slab);
  });
  writer.commit();
  return written;
}

template <typename Value>
void check_equal(std::string_view what, const fs::path& a, const Value& of_a, const fs::path& b,
                 const Value& of_b) {
  if (of_a != of_b) {
    throw Error(ErrorCode::bad_data, fmt::format("average: the {} differ: {} in {}, {} in {}", what,
                                                 of_a, name_of(a), of_b, name_of(b)));
  }
}

WrittenFile average_sounds(const MappedFile& first, const MappedFile& second,
                           const fs::path& output, const Schedule& schedule) {
  constexpr int64_t block_samples = 1 << 16;
  WavReader a(first);
  WavReader b(second);
  const fs::path& path_a = first.path();
  const fs::path& path_b = second.path();
  check_equal("sample rates", path_a, a.sample_rate(), path_b, b.sample_rate());
  check_equal("channel counts", path_a, a.channels(), path_b, b.channels());
  check_equal("sample formats", path_a, a.sample_format(), path_b, b.sample_format());
  const int64_t frames = std::max(a.frames(), b.frames());
  WrittenFile written{
      FileKind::wav, a.sample_format(), {frames, a.channels()}, {}, a.sample_rate()};

  WavWriter writer(output, a, frames);
  const Tensor blocks = empty({2, block_samples / a.channels(), a.channels()}, a.dtype());
  detail::for_each_slab({frames}, blocks.size(1), [&](const Slab& slab) {
    const Tensor both = blocks.slice(1, 0, slab.shape[0]);
    a.read(both[0]);
    b.read(both[1]);
    written.note(average_out(both[0], both[0], both[1], schedule));
    writer.write(both[0]);
  });
  writer.commit();
  return written;
}

/// Content decides. A name only keeps a damaged or encoded file from passing for raw bytes.
FileKind kind_of(const MappedFile& file) {
  constexpr auto encoded = std::to_array<std::string_view>(
      {"7z",   "aac",  "ac3",  "aif",  "aifc",        "aiff", "amr",  "ape",     "au",
       "avi",  "bwf",  "bz2",  "caf",  "csv",         "exr",  "fits", "flac",    "gz",
       "h5",   "hdf5", "json", "m4a",  "mat",         "mkv",  "mov",  "mp2",     "mp3",
       "mp4",  "nii",  "npy",  "npz",  "oga",         "ogg",  "opus", "parquet", "pfm",
       "pkl",  "pt",   "pth",  "rf64", "safetensors", "tar",  "voc",  "w64",     "wav",
       "wave", "webm", "wma",  "wv",   "xz",          "zip",  "zst"});
  if (is_npy(file.bytes())) {
    return FileKind::npy;
  }
  if (is_wav(file.bytes())) {
    return FileKind::wav;
  }
  const std::string name = file.path().filename();
  if (has_extension(name, encoded) || has_image_extension(name)) {
    throw OptionError(
        "holds neither .npy nor WAV, and is named like an encoded file; <raw> averages its bytes "
        "anyway",
        ErrorCode::bad_data, file.path().native());
  }
  return FileKind::raw;
}

}  // namespace

std::string_view name(FileKind kind) {
  return std::array{"npy", "wav", "raw"}[static_cast<size_t>(kind)];
}

WrittenFile gather_files(const fs::path& source, std::span<const fs::path> indices,
                         const fs::path& output, const Schedule& schedule) {
  const NpyFile npy{MappedFile(source)};
  const Tensor words = npy.words();
  // Has the array's own shape, for the checks.
  const Tensor elements = empty({}).expand(npy.header().shape);

  std::vector<std::string> names(indices.size());
  std::vector<Tensor> tensors(indices.size());
  std::vector<Named> named;
  for (size_t k = 0; k < indices.size(); ++k) {
    names[k] = name_of(indices[k]);
    tensors[k] = load_npy(indices[k]);
    named.push_back({names[k], &tensors[k]});
  }
  const Dims picked = detail::index_shape({name_of(source), &elements}, named);
  detail::check_indices(elements, named, schedule);

  WrittenFile written{FileKind::npy,
                      printable(dtype_name(npy.header().descr)),
                      detail::gathered_shape(picked, elements.shape(), indices.size()),
                      {}};
  SlabWriter writer(output);
  writer.append(bytes_of(make_npy_header(
      npy.header().descr, std::vector<uint64_t>(written.shape.begin(), written.shape.end()))));
  // A GPU gets the source once, and not for each piece.
  const Tensor near = words.to(detail::place("gather", {}, schedule).device);
  const std::vector<Tensor> whole = tensors;
  const int count = static_cast<int>(indices.size());
  const auto fill = [&](const Slab& slab, const Tensor& out) {
    for (int k = 0; k < count; ++k) {
      tensors[k] = slab.of(whole[k].expand(picked));
    }
    Tensor rows = near;
    for (int k = picked.size(); k < out.dim(); ++k) {
      rows = rows.slice(k - picked.size() + count, slab.start[k], slab.start[k] + slab.shape[k]);
    }
    written.note(run_picked(detail::gather_work(out, rows, named), schedule,
                            [&](const Schedule& picked_schedule) {
                              return detail::gather_unchecked(out, rows, named, picked_schedule);
                            }));
  };
  writer.append(detail::gathered_shape(picked, words.shape(), count), words.dtype(), fill);
  writer.commit();
  return written;
}

WrittenFile square_file(const fs::path& input, const fs::path& output, const Schedule& schedule) {
  const NpyFile npy{MappedFile(input)};
  const Input numbers(npy);
  const Tensor& stored = numbers.stored;
  SlabWriter writer(output);
  writer.append(
      bytes_of(make_npy_header(stored.dtype(), stored.shape(), npy.header().fortran_order)));
  WrittenFile written = append_squares(writer, numbers, false, schedule);
  writer.commit();
  return written;
}

WrittenFile square_file_in_place(const fs::path& path, const Schedule& schedule) {
  const NpyFile npy{MappedFile(path)};
  // The rename would not ask.
  if (access(path.c_str(), W_OK) != 0) {
    throw file_failure("write", path, errno);
  }
  const NpyHeader& header = npy.header();
  SlabWriter writer(path);
  writer.append(npy.file().bytes().first(header.data_offset));
  WrittenFile written = append_squares(writer, Input(npy), npy.swapped(), schedule);
  writer.append(npy.file().bytes().subspan(header.data_offset + header.data_size));
  writer.commit();
  return written;
}

WrittenFile average_files(const fs::path& a, const fs::path& b, const fs::path& output, bool raw,
                          const Schedule& schedule) {
  const MappedFile first(a);
  const MappedFile second(b);
  const FileKind kind = raw ? FileKind::raw : kind_of(first);
  check_equal("kinds of file", a, name(kind), b, name(raw ? kind : kind_of(second)));
  if (kind == FileKind::wav) {
    return average_sounds(first, second, output, schedule);
  }
  if (kind == FileKind::npy) {
    return average_arrays(kind, Input(NpyFile(first)), Input(NpyFile(second)), output, schedule);
  }
  check_equal("sizes in bytes", a, first.bytes().size(), b, second.bytes().size());
  return average_arrays(kind, Input(first), Input(second), output, schedule);
}

}  // namespace calotype
