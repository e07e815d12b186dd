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
  Measurer(const Job& job, const Method& method) : job_(job), method_(method) {
    if (method.verify) {
      expected_ = empty_like(job.out);
      job.reference(expected_, job.inputs);
    }
  }

  Measurement run(std::span<const Schedule> schedules) {
    Measurement measurement{job_.what};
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
    result.ran = job_.run(job_.out, job_.inputs, result.schedule);
    const double first_call = method_.now() - start;
    work = last_pick().work;
    result.reason = explain(last_pick());
    result.variant = variant_behind(work.group, result.ran);
    result.verified = output_is_right();
    if (result.verified && !device_for(result.schedule.kind).is_cpu()) {
      enter_steps_on_gpu(result, first_call);
    }
    if (result.verified) {
      add(result.total, {}, [this, &result] { job_.run(job_.out, job_.inputs, result.schedule); });
    }
  }

  void enter_steps_on_gpu(Result& result, double first_call) {
    const Device device = device_for(result.schedule.kind);
    Tensors inputs;
    for (const Tensor& input : job_.inputs) {
      inputs.push_back(input.to(device));
    }
    spoil_output();
    const Tensor out = job_.out.to(device);
    const auto upload = [this, inputs, device] {
      for (size_t k = 0; k < inputs.size(); ++k) {
        inputs[k].copy_(job_.inputs[k]);
      }
      synchronize(device);
    };
    const auto kernel = [this, inputs, out, &result] {
      job_.run(out, inputs, result.schedule);
      synchronize(out.device());
    };
    const auto download = [this, out] { job_.out.copy_(out); };
    // Once more from the host, which needs room beside these copies.
    job_.run(job_.out, job_.inputs, result.schedule);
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
                     static_cast<std::byte*>(job_.out.data_ptr()), std::bit_not());
    }
  }

  [[nodiscard]] bool output_is_right() const {
    return !method_.verify ||
           std::memcmp(job_.out.data_ptr(), expected_.data_ptr(), expected_.nbytes()) == 0;
  }

  const Job& job_;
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

Measurement measure(const Job& job, std::span<const Schedule> schedules, const Method& method) {
  return Measurer(job, method).run(schedules);
}

}  // namespace calotype::measure
