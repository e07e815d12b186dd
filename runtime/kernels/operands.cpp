#include "runtime/kernels/operands.h"

#include <fmt/core.h>

#include "calotype/core/error.h"
#include "runtime/compute/tensor/overlap.h"

namespace calotype::detail {
namespace {

void check_matches(std::string_view kernel, const Named& given, std::string_view other,
                   const Dims& shape, DType dtype) {
  if (given.tensor->dtype() != dtype) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("{}: {} is {}, but {} is {}", kernel, given.name,
                            long_name(given.tensor->dtype()), other, long_name(dtype)));
  }
  if (given.tensor->shape() != shape) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{}: {} has the shape {}, but {} has {}", kernel, given.name,
                            to_string(given.tensor->shape()), other, to_string(shape)));
  }
}

}  // namespace

void check_arithmetic(std::string_view kernel, DType dtype) {
  if (dtype == DType::boolean || dtype == DType::f16) {
    throw Error(ErrorCode::wrong_type, fmt::format("{} takes integers, float32 and float64, not {}",
                                                   kernel, long_name(dtype)));
  }
}

void check_alike(std::string_view kernel, const Named& first, const Named& second) {
  check_matches(kernel, first, second.name, second.tensor->shape(), second.tensor->dtype());
}

void check_output(std::string_view kernel, const Tensor& out, const Dims& shape, DType dtype) {
  check_matches(kernel, {"the output", &out}, "the result", shape, dtype);
  check_writable(out, kernel);
}

void check_apart(std::string_view kernel, const Tensor& out, const Named& input) {
  if (overlaps(out, *input.tensor)) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{}: the output overlaps {}", kernel, input.name));
  }
}

void check_same_device(std::string_view kernel, const Tensor& out, const Named& input) {
  if (input.tensor->device() != out.device()) {
    refuse(fmt::format("{}: the tensors are on different devices: {} on {}, and another on {}",
                       kernel, input.name, name(input.tensor->device()), name(out.device())));
  }
}

Placement place(std::string_view kernel, const Device& data, const Schedule& schedule) {
  Placement placement{data.is_cpu() ? device_for(schedule.kind) : data, schedule};
  if (placement.device.is_cpu()) {
    return placement;
  }
  placement.schedule.kind = schedule_for(placement.device.kind);
  if (schedule.kind != ScheduleKind::automatic && schedule.kind != placement.schedule.kind) {
    refuse(fmt::format("{}: the schedule {} cannot reach tensors on {}", kernel, name(schedule),
                       name(data)));
  }
  if (const std::string reason = unavailable_reason(placement.device); !reason.empty()) {
    throw Error(ErrorCode::unavailable,
                fmt::format("cannot run {} on {}: {}", kernel, name(placement.device), reason));
  }
  return placement;
}

VariantsByType::VariantsByType(std::string_view kernel, std::string_view method) {
  for (size_t k = 0; k < dtype_count; ++k) {
    rows_[k] = variants_of(kernel, name(static_cast<DType>(k)), method);
  }
}

}  // namespace calotype::detail
