#include "runtime/execute/own_generator/service.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "runtime/base/option_error.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/execute/own_generator/loaded_pipeline.h"
#include "runtime/execute/own_generator/python.h"

namespace calotype {
namespace {

constexpr int socket_in_child = 3;

pid_t spawn(std::vector<std::string> words, const Descriptor& socket) {
  // A copy, in case it already has the number that it is to get.
  const Descriptor high_socket(fcntl(socket.get(), F_DUPFD_CLOEXEC, socket_in_child + 1));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, high_socket.get(), socket_in_child);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Standard output may be the caller's result.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, words[0].c_str(), &actions, &attributes,
                                   argument_vector(words).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    fail_to_start(words[0], failure);
  }
  return child;
}

/// If the other end has gone, its next read says so.
void send_line(const Descriptor& socket, const Json& message) {
  const std::string line = dump_json(message) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = send(socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) {
      return;
    }
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

/// A request is short, and the next comes only after the answer.
[[noreturn]] void serve(const Descriptor& socket, FunctionRef<Service::Answerer()> start) {
  Service::Answerer answer;
  std::array<char, 4096> line{};
  for (ssize_t count = 0; (count = read(socket.get(), line.data(), line.size())) > 0;) {
    try {
      answer = answer ? answer : start();
      send_line(socket,
                {{"answer", answer(parse_json({line.data(), static_cast<size_t>(count)}))}});
    } catch (const Error& error) {
      const auto* option = dynamic_cast<const OptionError*>(&error);
      const bool is_refusal = dynamic_cast<const Refusal*>(&error) != nullptr;
      send_line(socket, {{"error", name_to_json(option != nullptr ? option->message(Spelling::flag)
                                                                  : error.what())},
                         {"status", error.code() == ErrorCode::invalid_argument ? 2 : 1},
                         {"refused", is_refusal || error.code() == ErrorCode::too_large}});
    } catch (const std::exception& error) {
      send_line(socket, {{"error", name_to_json(error.what())}, {"status", 1}});
    }
  }
  _exit(0);
}

}  // namespace

Descriptor Service::connect() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw system_failure("cannot start a process", errno);
  }
  socket_ = Descriptor(ends[0]);
  return Descriptor(ends[1]);
}

Service::Service(const std::string& job, const GeneratorFile& generator) {
  const Descriptor other_end = connect();
  child_ = spawn(halide_job(job, generator.python), other_end);
}

Service::Service(FunctionRef<Answerer()> start) {
  const Descriptor other_end = connect();
  const pid_t child = fork();
  if (child < 0) {
    throw system_failure("cannot start a process", errno);
  }
  // Both do so, since either may run first.
  setpgid(child, 0);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Standard output may be the caller's result.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    socket_ = Descriptor();
    serve(other_end, start);
  }
  child_ = child;
}

int Service::stop() {
  int status = 0;
  if (const pid_t child = std::exchange(child_, 0); child != 0) {
    kill(-child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
  }
  return status;
}

bool Service::receive() {
  pollfd waiting{socket_.get(), POLLIN, 0};
  if (poll(&waiting, 1, 100) <= 0) {
    return false;
  }
  std::array<char, 1 << 14> bytes{};
  const ssize_t count = read(socket_.get(), bytes.data(), bytes.size());
  if (count > 0) {
    received_.append(bytes.data(), count);
  } else if (count == 0 || errno != EINTR) {
    const int status = stop();
    const bool crashed = WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL;
    throw Error(ErrorCode::unavailable,
                crashed ? fmt::format("the pipeline crashed ({})", strsignal(WTERMSIG(status)))
                        : "the process that runs the generator ended early");
  }
  return true;
}

Json Service::ask(const Json& request, double seconds, const Watcher& watch) {
  send_line(socket_, request);
  const Stopwatch since_request;
  std::array<size_t, 2> progress = {0, 0};
  while (true) {
    if (const size_t end = received_.find('\n'); end != std::string::npos) {
      const Json message = parse_json(std::string_view(received_).substr(0, end));
      received_.erase(0, end + 1);
      if (message.contains("answer")) {
        return message.at("answer");
      }
      if (message.contains("error")) {
        throw ServiceError(
            message.at("status") == 2 ? ErrorCode::invalid_argument : ErrorCode::bad_data,
            printable_lines(name_from_json(message.at("error"))), message.value("refused", false));
      }
      progress = message.at("progress").get<decltype(progress)>();
    } else if (!receive() && watch) {
      watch(progress[0], progress[1]);
    }
    if (seconds > 0 && since_request.seconds() > seconds) {
      stop();
      throw Error(ErrorCode::unavailable,
                  fmt::format("the pipeline timed out after {:g} s", seconds));
    }
  }
}

}  // namespace calotype
