#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "runtime/base/files/file.h"
#include "runtime/base/files/json.h"
#include "runtime/base/function_ref.h"
#include "runtime/execute/own_generator/generator_file.h"

// A process of the Python package calotype_halide, which builds and runs a user's generator.
//
// Each message is a line of JSON, on the child's descriptor 3. A request gets any number of
// {"progress": [done, total]}, and then {"answer": ...} or {"error": ..., "status": ...}.
namespace calotype {

/// The service declined a request, and can take more.
class ServiceError : public Error {
 public:
  ServiceError(ErrorCode code, const std::string& message, bool refused)
      : Error(code, message), refused_(refused) {}

  /// Whether the pipeline's own constraints are the cause.
  [[nodiscard]] bool is_refusal() const { return refused_; }

 private:
  bool refused_;
};

class Service {
 public:
  /// Called ten times a second during a request, with the latest progress. It may throw.
  using Watcher = std::function<void(size_t done, size_t total)>;

  using Answerer = std::function<Json(const Json& request)>;

  /// The child ends with this thread.
  Service(const std::string& job, const GeneratorFile& generator);
  /// In place of Python, a forked child calls `start`, and then answers with what that returned.
  explicit Service(FunctionRef<Answerer()> start);
  /// Ends the child, and every process that it started.
  ~Service() { stop(); }
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  /// Returns the answer. Gives up after `seconds`, unless that is 0.
  Json ask(const Json& request, double seconds = 0, const Watcher& watch = {});

 private:
  /// Returns the child's end.
  Descriptor connect();
  /// Returns the child's wait status.
  int stop();
  /// False if nothing came for a moment.
  bool receive();

  pid_t child_ = 0;
  Descriptor socket_;
  std::string received_;
};

}  // namespace calotype
