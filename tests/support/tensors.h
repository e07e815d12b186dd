#pragma once

#include <set>
#include <string>
#include <vector>

#include "calotype/dispatch/schedule.h"
#include "calotype/tensor/factories.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/support.h"

// The references here reach elements by their own arithmetic, not through the library's loops.
namespace calotype::test {

/// The environment variable CALOTYPE_REQUIRE: "cuda", "opencl" or nothing.
std::string_view required_gpu();

/// From the kernel's list, so that a fault in the library's own detection fails the tests.
bool cpu_has(Isa isa);
bool cpu_has_flags(const std::set<std::string>& needed);

/// `auto`, and each schedule of the kernel that this machine runs; of GPUs, only a required one.
std::vector<Schedule> schedules_of(std::string_view kernel);
std::vector<Schedule> cpu_schedules_of(std::string_view kernel);

std::vector<DType> dtypes_from(DType first, DType last);

/// Every position of a shape, in C order.
std::vector<Dims> positions_of(const Dims& shape);

uint8_t* address_of(const Tensor& tensor, const Dims& position);

/// The bytes of the elements, in C order.
Bytes elements_of(const Tensor& tensor);

/// Dense random bits against a guard page.
Tensor guarded(const Dims& shape, DType dtype, Random& random, Flush flush);

/// The same, but with dimensions that may be permuted, stepped and reversed in memory.
Tensor scattered(const Dims& shape, DType dtype, Random& random);

/// Up to `most_dims` sizes, of which one may be long.
Dims random_shape(Random& random, int most_dims, int longest);

/// Zero pages that take no memory until they are written.
Tensor sparse(const Dims& shape, DType dtype);

}  // namespace calotype::test
