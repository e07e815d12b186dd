#include "runtime/compare/kernels/kernel_measurement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "calotype/tensor/factories.h"

namespace calotype::measure {
namespace {

class Checker {
 public:
  Checker(const KernelWorkload& workload, Outputs outputs, const Clock& now,
          KernelMeasurement& findings)
      : workload_(workload),
        verifies_(outputs == Outputs::checked),
        now_(now),
        findings_(findings) {
    if (verifies_) {
      expected_ = empty_like(workload.out);
      workload.reference(expected_, workload.inputs);
    }
  }

  Checked check(const Candidate& candidate) {
    Checked checked{{candidate}};
    const Schedule schedule = schedule_of(checked.result);
    try {
      run_once(checked, schedule);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable && !gpu_gave_way(error, schedule)) {
        throw;
      }
      checked.refusal = error.what();
    }
    return checked;
  }

 private:
  void run_once(Checked& checked, const Schedule& schedule) {
    Result& result = checked.result;
    spoil_output();
    const double start = now_();
    const Schedule ran = workload_.run(workload_.out, workload_.inputs, schedule);
    const double first_call = now_() - start;
    findings_.work = last_pick().work;
    result.candidate.isa = name(ran.isa.value_or(Isa::baseline));
    if (result.candidate.is_auto) {
      result.picked = name(ran);
      result.reason = explain(last_pick());
    }
    // Another method may stand in, as for a GPU's halving.
    for (const Variant& variant : findings_.work.group) {
      if (calotype::schedule_of(variant) == ran) {
        findings_.variants.insert(&variant);
      }
    }
    checked.total = {
        [this, schedule] { workload_.run(workload_.out, workload_.inputs, schedule); }};
    if (judge(result) && !result.candidate.device.is_cpu()) {
      add_steps_on_gpu(checked, schedule);
      result.gpu = judge(result) ? std::optional(GpuTimes{first_call}) : std::nullopt;
    }
  }

  void add_steps_on_gpu(Checked& checked, const Schedule& schedule) const {
    const Device device = checked.result.candidate.device;
    Tensors inputs;
    for (const Tensor& input : workload_.inputs) {
      inputs.push_back(input.to(device));
    }
    spoil_output();
    const Tensor out = workload_.out.to(device);
    checked.upload.run = [this, inputs, device] {
      for (size_t k = 0; k < inputs.size(); ++k) {
        inputs[k].copy_(workload_.inputs[k]);
      }
      synchronize(device);
    };
    checked.kernel.run = [this, inputs, out, schedule] {
      workload_.run(out, inputs, schedule);
      synchronize(out.device());
    };
    checked.download.run = [this, out] { workload_.out.copy_(out); };
    // Once more from the host, which needs room beside these copies.
    checked.total.run();
    checked.kernel.run();
    checked.download.run();
  }

  /// Makes every byte wrong, so that none passes by being left alone.
  void spoil_output() const {
    if (verifies_) {
      const auto* right = static_cast<const std::byte*>(expected_.data_ptr());
      std::transform(right, right + expected_.nbytes(),
                     static_cast<std::byte*>(workload_.out.data_ptr()), std::bit_not());
    }
  }

  /// Returns whether the output is right.
  bool judge(Result& result) const {
    const int64_t first = verifies_ ? first_wrong_element() : -1;
    result.verified = first < 0;
    if (!result.verified) {
      result.difference = fmt::format("element {} is the first to differ", first);
    }
    return result.verified;
  }

  /// -1 if all are right.
  [[nodiscard]] int64_t first_wrong_element() const {
    const auto first_unlike = [&]<typename T>(T, const auto& are_alike) -> int64_t {
      const auto* got = static_cast<const T*>(workload_.out.data_ptr());
      const int64_t size = sizeof(T);
      const T* end = got + expected_.nbytes() / size;
      const T* found =
          std::mismatch(got, end, static_cast<const T*>(expected_.data_ptr()), are_alike).first;
      return found == end ? -1 : (found - got) * size / expected_.element_size();
    };
    const auto are_near = [&](double a, double b) {
      return std::abs(a - b) <= workload_.tolerance;
    };
    if (workload_.tolerance > 0) {
      return expected_.dtype() == DType::f32 ? first_unlike(float{}, are_near)
                                             : first_unlike(uint16_t{}, are_near);
    }
    const bool is_same =
        std::memcmp(workload_.out.data_ptr(), expected_.data_ptr(), expected_.nbytes()) == 0;
    return is_same ? -1 : first_unlike(std::byte{}, std::equal_to());
  }

  const KernelWorkload& workload_;
  bool verifies_;
  const Clock& now_;
  KernelMeasurement& findings_;
  Tensor expected_;
};

}  // namespace

Candidate candidate_for(const Schedule& schedule) {
  return {.label = name(schedule),
          .name = std::string(name(schedule.kind)),
          .isa = std::string(name(schedule.isa.value_or(Isa::baseline))),
          .device = device_for(schedule.kind),
          .demand = static_cast<int>(std::max(schedule.kind, ScheduleKind::simd)),
          .is_auto = schedule.kind == ScheduleKind::automatic};
}

KernelMeasurement measure(const KernelWorkload& workload, std::span<const Schedule> schedules,
                          const Method& method, Outputs outputs) {
  KernelMeasurement measurement{{}, workload.what};
  Checker checker(workload, outputs, method.now, measurement);
  std::vector<Candidate> candidates(schedules.size());
  std::ranges::transform(schedules, candidates.begin(), candidate_for);
  const auto check = [&](const Candidate& candidate) { return checker.check(candidate); };
  static_cast<Measurement&>(measurement) =
      measure({subject_of(workload.what), check}, candidates, method);
  return measurement;
}

}  // namespace calotype::measure
