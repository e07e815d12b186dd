#include "tests/support/tensors.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <numeric>
#include <set>

#include "runtime/compute/dispatch/variants.h"

namespace calotype::test {
namespace {

int64_t count_of(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

}  // namespace

std::string_view required_gpu() {
  const char* kind = std::getenv("CALOTYPE_REQUIRE");
  return kind == nullptr ? "" : kind;
}

bool cpu_has_flags(const std::set<std::string>& needed) {
  static const std::set<std::string> flags = [] {
    std::ifstream file("/proc/cpuinfo");
    return std::set<std::string>(std::istream_iterator<std::string>(file), {});
  }();
  return is_x86 && std::ranges::includes(flags, needed);
}

bool cpu_has(Isa isa) {
  return isa == Isa::baseline ||
         (cpu_has_flags({"avx2", "fma", "bmi1", "bmi2"}) &&
          (isa == Isa::avx2 ||
           cpu_has_flags({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"})));
}

std::vector<Schedule> schedules_of(std::string_view kernel) {
  // The pass that emulates the PTX would only repeat the other schedules.
  const bool only_cuda = std::getenv("CALOTYPE_EMULATE_PTX") != nullptr;
  std::vector<Schedule> schedules = only_cuda ? std::vector<Schedule>() : cpu_schedules_of(kernel);
  for (const ScheduleKind kind : {ScheduleKind::cuda, ScheduleKind::opencl}) {
    const Device device = device_for(kind);
    const bool wanted = required_gpu().empty() ? unavailable_reason(device).empty()
                                               : required_gpu() == name(device.kind);
    if (wanted && std::ranges::any_of(variants(), [&](const Variant& variant) {
          return variant.kernel == kernel && variant.schedule == kind;
        })) {
      schedules.push_back({kind});
    }
  }
  EXPECT_FALSE(schedules.empty());
  return schedules;
}

std::vector<Schedule> cpu_schedules_of(std::string_view kernel) {
  std::vector<Schedule> schedules = {{}};
  for (const Variant& variant : variants()) {
    if (variant.kernel == kernel && device_for(variant.schedule).is_cpu() &&
        !is_autoscheduled(variant.schedule) && cpu_has(variant.isa) &&
        std::ranges::count(schedules, schedule_of(variant)) == 0) {
      schedules.push_back(schedule_of(variant));
    }
  }
  EXPECT_GE(schedules.size(), 3);
  return schedules;
}

std::vector<DType> dtypes_from(DType first, DType last) {
  std::vector<DType> dtypes;
  for (auto k = static_cast<int>(first); k <= static_cast<int>(last); ++k) {
    dtypes.push_back(static_cast<DType>(k));
  }
  return dtypes;
}

std::vector<Dims> positions_of(const Dims& shape) {
  std::vector<Dims> positions(count_of(shape), shape);
  for (int64_t n = 0; n < std::ssize(positions); ++n) {
    int64_t rest = n;
    for (int k = shape.size() - 1; k >= 0; --k) {
      positions[n][k] = rest % shape[k];
      rest /= shape[k];
    }
  }
  return positions;
}

uint8_t* address_of(const Tensor& tensor, const Dims& position) {
  const int64_t offset =
      std::inner_product(position.begin(), position.end(), tensor.strides().begin(), int64_t{0});
  return static_cast<uint8_t*>(tensor.data_ptr()) + offset * tensor.element_size();
}

Bytes elements_of(const Tensor& tensor) {
  Bytes bytes;
  for (const Dims& position : positions_of(tensor.shape())) {
    std::copy_n(address_of(tensor, position), tensor.element_size(), std::back_inserter(bytes));
  }
  return bytes;
}

Tensor guarded(const Dims& shape, DType dtype, Random& random, Flush flush) {
  const size_t size = count_of(shape) * size_of(dtype);
  const auto memory = std::make_shared<GuardedMemory>(size, flush);
  // Runs of 00, 7f, 80 and ff make the limits, NaNs, infinities and denormals common.
  constexpr std::array<uint8_t, 5> special = {0, 0, 0x7f, 0x80, 0xff};
  const int most = dtype == DType::boolean ? 1 : 255;
  std::generate_n(memory->data(), size, [&] {
    const int pick = random.between(0, 9);
    return (pick < std::ssize(special) ? special[pick] : random.between(0, 255)) & most;
  });
  return Tensor({.data = memory->data(), .dtype = dtype, .shape = shape, .owner = memory});
}

Tensor scattered(const Dims& shape, DType dtype, Random& random) {
  const Flush flush = random.between(0, 1) == 0 ? Flush::start : Flush::end;
  if (count_of(shape) == 0 || random.between(0, 3) == 0) {
    return guarded(shape, dtype, random, flush);
  }
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (shape.size() > 1 && random.between(0, 1) == 0) {
    std::swap(order[0], order[random.between(1, shape.size() - 1)]);
  }
  Dims strides = shape;
  int64_t span = 1;
  int64_t origin = 0;
  for (const int k : order) {
    const int64_t stride = span + (random.between(0, 2) == 0 ? random.between(1, 3) : 0);
    const bool reversed = random.between(0, 3) == 0;
    strides[k] = reversed ? -stride : stride;
    origin += reversed ? stride * (shape[k] - 1) : 0;
    span += stride * (shape[k] - 1);
    // As NumPy's x[None].
    strides[k] = shape[k] == 1 && reversed ? 0 : strides[k];
  }
  TensorMemory memory = guarded({span}, dtype, random, flush).memory();
  memory.data = static_cast<uint8_t*>(memory.data) + origin * size_of(dtype);
  memory.shape = shape;
  memory.strides = strides;
  return Tensor(memory);
}

Dims random_shape(Random& random, int most_dims, int longest) {
  Dims shape;
  for (int k = random.between(0, most_dims); k > 0; --k) {
    shape.push_back(random.between(0, 30) == 0 ? 0 : random.between(1, 4));
  }
  if (!shape.empty() && random.between(0, 1) == 0) {
    shape[random.between(0, shape.size() - 1)] = random.between(1, longest);
  }
  return shape;
}

Tensor sparse(const Dims& shape, DType dtype) {
  const size_t size = count_of(shape) * size_of(dtype);
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) {
    throw std::bad_alloc();
  }
  const std::shared_ptr<void> owner(data, [size](void* start) { munmap(start, size); });
  return Tensor({.data = data, .dtype = dtype, .shape = shape, .owner = owner});
}

}  // namespace calotype::test
