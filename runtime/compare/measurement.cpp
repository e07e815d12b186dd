#include "runtime/compare/measurement.h"

#include <cstring>

#include "calotype/tensor/factories.h"

namespace calotype::measure {
namespace {

/// Null where another method stands in, as for a GPU's halving.
const Variant* variant_behind(Variants group, const Schedule& ran) {
  const auto found = std::ranges::find(group, ran, schedule_of);
  return found == group.end() ? nullptr : &*found;
}

class Measurer {
 public:
  Measurer(const Workload& workload, const Method& method) : workload_(workload), method_(method) {
    if (method.verify) {
      expected_ = empty_like(workload.out);
      workload.reference(expected_, workload.inputs);
    }
  }

  Measurement run(std::span<const Schedule> schedules) {
    Measurement measurement{workload_.what};
    // The trials point into it.
    measurement.results.reserve(schedules.size());
    for (const Schedule& schedule : schedules) {
      Result& result = measurement.results.emplace_back(Result{schedule});
      try {
        enter(result, measurement.work);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unavailable && !gpu_gave_way(error, schedule)) {
          throw;
        }
        measurement.results.pop_back();
        measurement.unavailable.push_back({schedule, error.what()});
      }
    }
    if (!trials_.empty()) {
      const Sampled sampled = sample(trials_, method_.seconds, method_.now);
      for (size_t k = 0; k < trials_.size(); ++k) {
        *timings_[k] = sampled.timings[k];
      }
      measurement.settled = sampled.settled;
    }
    return measurement;
  }

 private:
  /// Runs it once, and adds its trials if it was right.
  void enter(Result& result, Work& work) {
    spoil_output();
    const double start = method_.now();
    result.ran = workload_.run(workload_.out, workload_.inputs, result.schedule);
    const double first_call = method_.now() - start;
    work = last_pick().work;
    result.reason = explain(last_pick());
    result.variant = variant_behind(work.group, result.ran);
    result.verified = output_is_right();
    if (result.verified && !device_for(result.schedule.kind).is_cpu()) {
      enter_steps_on_gpu(result, first_call);
    }
    if (result.verified) {
      add(result.total, {},
          [this, &result] { workload_.run(workload_.out, workload_.inputs, result.schedule); });
    }
  }

  void enter_steps_on_gpu(Result& result, double first_call) {
    const Device device = device_for(result.schedule.kind);
    Tensors inputs;
    for (const Tensor& input : workload_.inputs) {
      inputs.push_back(input.to(device));
    }
    spoil_output();
    const Tensor out = workload_.out.to(device);
    const auto upload = [this, inputs, device] {
      for (size_t k = 0; k < inputs.size(); ++k) {
        inputs[k].copy_(workload_.inputs[k]);
      }
      synchronize(device);
    };
    const auto kernel = [this, inputs, out, &result] {
      workload_.run(out, inputs, result.schedule);
      synchronize(out.device());
    };
    const auto download = [this, out] { workload_.out.copy_(out); };
    // Once more from the host, which needs room beside these copies.
    workload_.run(workload_.out, workload_.inputs, result.schedule);
    kernel();
    download();
    result.verified = output_is_right();
    if (result.verified) {
      GpuTimes& times = result.gpu.emplace(GpuTimes{first_call});
      add(times.upload, {}, upload);
      add(times.kernel, device, kernel);
      add(times.download, device, download);
    }
  }

  void add(Timing& timing, const Device& starts_on, std::function<void()> work) {
    Trial& trial = trials_.emplace_back(Trial{std::move(work)});
    if (method_.flush) {
      trial.before = [this, starts_on] { method_.flush(starts_on); };
    }
    timings_.push_back(&timing);
  }

  /// Makes every byte wrong, so that none passes by being left alone.
  void spoil_output() const {
    if (method_.verify) {
      const auto* right = static_cast<const std::byte*>(expected_.data_ptr());
      std::transform(right, right + expected_.nbytes(),
                     static_cast<std::byte*>(workload_.out.data_ptr()), std::bit_not());
    }
  }

  [[nodiscard]] bool output_is_right() const {
    return !method_.verify ||
           std::memcmp(workload_.out.data_ptr(), expected_.data_ptr(), expected_.nbytes()) == 0;
  }

  const Workload& workload_;
  const Method& method_;
  Tensor expected_;
  std::vector<Trial> trials_;
  std::vector<Timing*> timings_;
};

}  // namespace

const Result* Measurement::find(const Schedule& schedule) const {
  const auto found = std::ranges::find(results, schedule, &Result::schedule);
  return found == results.end() ? nullptr : &*found;
}

Measurement measure(const Workload& workload, std::span<const Schedule> schedules,
                    const Method& method) {
  return Measurer(workload, method).run(schedules);
}

}  // namespace calotype::measure
