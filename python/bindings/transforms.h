#pragma once

#include <nanobind/nanobind.h>

#include "calotype/loader/transforms.h"

// Reads the descriptions that calotype/_training/descriptions.py makes of transforms.
namespace calotype::python {

/// Each is a dict with the transform's "kind", and its members by their names in C++.
transforms::Compose transforms_from(nanobind::handle descriptions);

}  // namespace calotype::python
