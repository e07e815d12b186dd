#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "app/commands.h"
#include "app/wording.h"
#include "calotype/core/error.h"
#include "calotype/gpu/device.h"
#include "runtime/base/option_error.h"

// The command's entry point, which turns errors into messages and an exit status.
namespace {

/// If one of the three is closed, the output file would get its number, and the messages with it.
void occupy_standard_descriptors() {
  for (int number = 0; number <= STDERR_FILENO; ++number) {
    if (fcntl(number, F_GETFD) < 0) {
      open("/dev/null", O_RDWR);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(misc-const-correctness): the standard's signature
  using calotype::app::complain;
  using calotype::app::Exit;
  occupy_standard_descriptors();
  calotype::spell_options_as_flags();
  // A limit on file size should be an error with a message, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  Exit status = Exit::failed;
  try {
    const auto command = calotype::app::parse_command_line(argc, argv);
    const Exit result = std::visit([](const auto& parsed) { return run(parsed); }, command);
    // Failure means that the earlier output is untouched, which by now it is not.
    if (std::visit([](const auto& parsed) { return writes_files(parsed); }, command)) {
      status = result;
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw calotype::system_failure("cannot write to standard output", errno);
    }
    status = result;
  } catch (const calotype::Error& error) {
    complain(calotype::app::message_of(error));
    if (error.code() == calotype::ErrorCode::invalid_argument) {
      status = Exit::wrong_usage;
    }
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  calotype::release_cached_memory();
  return static_cast<int>(status);
}
