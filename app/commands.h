#pragma once

#include <filesystem>
#include <variant>
#include <vector>

#include "calotype/dataset/prep.h"

namespace calotype::app {

enum class Exit {
  done = 0,
  failed = 1,
  wrong_usage = 2,
  done_with_skips = 3,
};

struct PrepCommand {
  std::vector<std::filesystem::path> sources;
  std::filesystem::path output;
  PrepOptions options;
  bool allow_skips = false;
  bool quiet = false;
  bool json = false;
};

enum class Kernel { gather, square, average };

struct KernelCommand {
  Kernel kernel;
  std::vector<std::filesystem::path> inputs = {};
  std::filesystem::path output = {};
  Schedule schedule = {};
  bool in_place = false;
  bool raw = false;
  bool quiet = false;
  bool json = false;
};

struct InfoCommand {
  std::vector<std::filesystem::path> paths;
  bool json = false;
};

struct ListCommand {
  bool json = false;
};

/// An Exit means that parsing has already printed the help or the mistake.
using Command = std::variant<Exit, PrepCommand, KernelCommand, InfoCommand, ListCommand>;

Command parse_command_line(int argc, const char* const* argv);

Exit run(const PrepCommand& command);
Exit run(const KernelCommand& command);
Exit run(const InfoCommand& command);
Exit run(const ListCommand& command);
inline Exit run(Exit already_decided) {
  return already_decided;
}

}  // namespace calotype::app
