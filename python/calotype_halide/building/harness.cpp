// Linked with Halide's runtime, and loaded beside a pipeline. It holds the loop that is timed, so
// that no Python runs within a timing. running/pipeline.py calls it.

#include <HalideRuntime.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace {

struct PipelineCall {
  int (*entry)(void**);
  void** arguments;
  /// The inputs, and then the outputs.
  halide_buffer_t** buffers;
  int inputs;
  int outputs;
};

/// A buffer with `reach` bytes on either side that nothing may touch.
struct Guarded {
  const char* name;
  const char* start;
  const char* end;
  int64_t reach;
};

/// As runtime/compare/measure/workload.h describes them.
enum class Step { total, upload, kernel, download };

constexpr size_t alignment = 128;
char first_error[4096];  // NOLINT(modernize-avoid-c-arrays): <array> would slow the first build
std::atomic<bool> has_error;
std::atomic<int64_t> bytes_in_use;
std::atomic<int64_t> peak_bytes;
int64_t most_bytes;
const Guarded* guarded;
int guarded_count;

/// running/child.py knows the status.
void report_fault(int number, siginfo_t* fault, void* /*context*/) {
  constexpr int strayed = 77;
  static std::atomic<bool> is_reported;
  const auto* place = static_cast<const char*>(fault->si_addr);
  for (const Guarded* each = guarded; each < guarded + guarded_count; ++each) {
    if (place >= each->start - each->reach && place < each->end + each->reach) {
      while (is_reported.exchange(true)) {
        pause();
      }
      const char* side = place < each->start ? "before the start" : "past the end";
      dprintf(STDERR_FILENO, "\nit goes %s of %s", side, each->name);
      _exit(strayed);
    }
  }
  std::signal(number, SIG_DFL);
}

void keep_error(void* /*context*/, const char* message) {
  if (!has_error.exchange(true)) {
    std::snprintf(first_error, sizeof first_error, "%s", message);
  }
}

void* counting_malloc(void* context, size_t bytes) {
  const auto size = static_cast<int64_t>(bytes);
  if (bytes_in_use + size > most_bytes) {
    return nullptr;
  }
  auto* block = static_cast<char*>(halide_default_malloc(context, bytes + alignment));
  if (block == nullptr) {
    return nullptr;
  }
  *reinterpret_cast<int64_t*>(block) = size;
  const int64_t now = bytes_in_use += size;
  for (int64_t peak = peak_bytes; peak < now && !peak_bytes.compare_exchange_weak(peak, now);) {
  }
  return block + alignment;
}

void counting_free(void* context, void* memory) {
  char* block = static_cast<char*>(memory) - alignment;
  bytes_in_use -= *reinterpret_cast<int64_t*>(block);
  halide_default_free(context, block);
}

double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

/// Returns when the device is done too.
int take(const PipelineCall& call, Step step) {
  int code = 0;
  for (int k = 0; k < call.inputs && code == 0 && step <= Step::upload; ++k) {
    halide_buffer_t* input = call.buffers[k];
    input->set_host_dirty();
    if (step == Step::upload && input->device != 0) {
      code = halide_copy_to_device(nullptr, input, input->device_interface);
      code = code != 0 ? code : halide_device_sync(nullptr, input);
    }
  }
  if (step == Step::total || step == Step::kernel) {
    code = call.entry(call.arguments);
  }
  for (int k = 0; k < call.outputs && code == 0 && step != Step::upload; ++k) {
    halide_buffer_t* output = call.buffers[call.inputs + k];
    if (output->device != 0 && step == Step::download) {
      output->set_host_dirty(false);
      output->set_device_dirty();
    }
    if (output->device != 0) {
      code = step == Step::kernel ? halide_device_sync(nullptr, output)
                                  : halide_copy_to_host(nullptr, output);
    }
  }
  return code;
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): found by name
extern "C" {

void calotype_start(int threads) {
  halide_set_error_handler(keep_error);
  halide_set_num_threads(threads);
}

/// Until the next call of this, a fault beside one of the buffers ends the process with its name.
void calotype_guard(const Guarded* buffers, int count) {
  guarded = buffers;
  guarded_count = count;
  struct sigaction action = {};
  action.sa_sigaction = report_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
}

/// Of the latest call that failed.
const char* calotype_take_error() {
  return has_error.exchange(false) ? first_error : "";
}

/// Takes the step `warm_ups` times, and then times `count` more. Returns Halide's error code.
int calotype_time(const PipelineCall* call, Step step, int warm_ups, int count, double* seconds) {
  double start = now();
  int code = 0;
  for (int k = -warm_ups; k < count && code == 0; ++k) {
    start = k == 0 ? now() : start;
    code = take(*call, step);
  }
  *seconds = now() - start;
  return code;
}

/// One call, which finds the most that the pipeline has on the heap at a time. It gets no more than
/// `most` bytes.
int calotype_count_memory(const PipelineCall* call, int64_t most, int64_t* peak) {
  most_bytes = most;
  // A memoized Func keeps its memory beyond the call, to free it with whatever is set then.
  halide_memoization_cache_cleanup();
  halide_set_custom_malloc(counting_malloc);
  halide_set_custom_free(counting_free);
  peak_bytes = 0;
  const int code = take(*call, Step::total);
  halide_memoization_cache_cleanup();
  halide_set_custom_malloc(halide_default_malloc);
  halide_set_custom_free(halide_default_free);
  *peak = peak_bytes;
  return code;
}

/// Of a pipeline that was built with the feature `profile`: null past the last Func.
const char* calotype_func(int number, uint64_t* nanoseconds, uint64_t* peak) {
  const halide_profiler_pipeline_stats* pipeline = halide_profiler_get_state()->pipelines;
  if (pipeline == nullptr || number >= pipeline->num_funcs) {
    return nullptr;
  }
  *nanoseconds = pipeline->funcs[number].time;
  *peak = pipeline->funcs[number].memory_peak;
  return pipeline->funcs[number].name;
}
}
// NOLINTEND(misc-use-internal-linkage)
