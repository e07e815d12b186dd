#include <fmt/core.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "app/commands.h"
#include "app/wording.h"
#include "calotype/core/error.h"

int main(int argc, char** argv) {  // NOLINT(misc-const-correctness): the standard's signature
  using calotype::app::complain;
  using calotype::app::Exit;
  // A limit on file size should be an error with a message, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  Exit status = Exit::failed;
  try {
    const auto command = calotype::app::parse_command_line(argc, argv);
    const Exit result = std::visit([](const auto& parsed) { return run(parsed); }, command);
    if (std::fflush(stdout) != 0) {
      throw calotype::system_failure("cannot write to standard output", errno);
    }
    status = result;
  } catch (const calotype::Error& error) {
    complain(error.what());
    if (error.code() == calotype::ErrorCode::invalid_argument) {
      status = Exit::wrong_usage;
    }
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return static_cast<int>(status);
}
