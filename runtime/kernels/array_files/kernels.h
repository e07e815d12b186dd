#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "calotype/tensor/dims.h"
#include "runtime/compute/dispatch/pick.h"

// Gather, square and average from files to a file. The output gets its name only when it is whole,
// so it may be one of the inputs, and an error leaves it as it was.
namespace calotype {

enum class FileKind { npy, wav, raw };

std::string_view name(FileKind kind);

struct WrittenFile {
  FileKind kind = FileKind::npy;
  /// Such as "float32", or "24-bit PCM".
  std::string type;
  /// For a WAV, frames and channels.
  Dims shape;
  Schedule schedule;
  int sample_rate = 0;
  /// Why that schedule ran.
  std::string reason = {};

  /// Keeps the first piece's schedule: `auto` may pick another for a short last one.
  void note(const Schedule& ran) {
    if (schedule.kind == ScheduleKind::automatic) {
      schedule = ran;
      reason = explain(last_pick());
    }
  }
};

/// `indices` are one or two .npy files.
WrittenFile gather_files(const std::filesystem::path& source,
                         std::span<const std::filesystem::path> indices,
                         const std::filesystem::path& output, const Schedule& schedule);

WrittenFile square_file(const std::filesystem::path& input, const std::filesystem::path& output,
                        const Schedule& schedule);

/// Changes the numbers only: the header, the byte order and whatever follows the array all stay.
WrittenFile square_file_in_place(const std::filesystem::path& path, const Schedule& schedule);

/// Two .npy files, two WAVs, or two files of raw bytes. `raw` takes any files as the last.
WrittenFile average_files(const std::filesystem::path& a, const std::filesystem::path& b,
                          const std::filesystem::path& output, bool raw, const Schedule& schedule);

}  // namespace calotype
