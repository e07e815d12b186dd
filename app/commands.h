#pragma once

#include <filesystem>
#include <variant>
#include <vector>

#include "calotype/dataset/prep.h"
#include "runtime/compare/kernels/kernels.h"
#include "runtime/compare/kernels/tune.h"
#include "runtime/store/apply/apply.h"
#include "runtime/store/options/option_table.h"

// Each subcommand as a struct of its parsed options, with the function that runs it.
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
  /// The other dataset's recipe and the choices are applied to it when the command runs.
  PrepOptions options;
  std::filesystem::path other_dataset;
  OptionChoices choices;
  bool allow_skips = false;
  bool verbose = false;
  bool quiet = false;
  bool json = false;
};

struct KernelCommand {
  measure::Kernel kernel;
  std::vector<std::filesystem::path> inputs = {};
  std::filesystem::path output = {};
  Schedule schedule = {};
  bool in_place = false;
  bool raw = false;
  bool verbose = false;
  bool quiet = false;
  bool json = false;
};

struct CompareCommand {
  measure::Request request;
  /// Each is empty unless it was asked for.
  std::filesystem::path csv;
  std::filesystem::path json;
  std::filesystem::path plot;
  std::filesystem::path html;
  std::filesystem::path baseline;
  bool verbose = false;
  bool quiet = false;
};

struct ApplyCommand {
  std::vector<std::filesystem::path> sources;
  std::filesystem::path output;
  ApplyOptions options;
  OptionChoices choices;
  bool allow_skips = false;
  bool quiet = false;
};

/// The package that carries it out parses its arguments.
struct GenerateCommand {
  std::vector<std::string> arguments;
};

struct TuneCommand {
  double seconds = measure::usual_tuning_seconds;
  bool verbose = false;
  bool quiet = false;
};

struct InfoCommand {
  std::vector<std::filesystem::path> paths;
  OptionChoices choices;
  std::filesystem::path sheet;
  bool json = false;
};

struct ListCommand {
  bool json = false;
};

/// An Exit means that parsing has already printed the help or the mistake.
using Command = std::variant<Exit, PrepCommand, KernelCommand, CompareCommand, ApplyCommand,
                             GenerateCommand, TuneCommand, InfoCommand, ListCommand>;

Command parse_command_line(int argc, const char* const* argv);

/// If not, standard output is its result, or a program waits for it.
template <typename Parsed>
bool writes_files(const Parsed& command) {
  if constexpr (std::same_as<Parsed, CompareCommand>) {
    const std::array outputs = {command.csv, command.json, command.plot, command.html};
    return std::ranges::count(outputs, "-") == 0 && std::ranges::count(outputs, "") < 4;
  }
  if constexpr (std::same_as<Parsed, PrepCommand> || std::same_as<Parsed, KernelCommand>) {
    return !command.json;
  }
  return std::same_as<Parsed, ApplyCommand> || std::same_as<Parsed, TuneCommand>;
}

Exit run(const PrepCommand& given);
Exit run(const KernelCommand& command);
Exit run(const CompareCommand& command);
Exit run(const ApplyCommand& command);
Exit run(const GenerateCommand& command);
Exit run(const TuneCommand& command);
Exit run(const InfoCommand& command);
Exit run(const ListCommand& command);
inline Exit run(Exit already_decided) {
  return already_decided;
}

}  // namespace calotype::app
