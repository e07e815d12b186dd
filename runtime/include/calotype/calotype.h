#pragma once

// The whole public API.

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "calotype/core/warnings.h"
#include "calotype/dataset/blob.h"
#include "calotype/dataset/load.h"
#include "calotype/dataset/prep.h"
#include "calotype/files/arrays.h"
#include "calotype/gpu/device.h"
#include "calotype/loader/loader.h"
#include "calotype/ops/elementwise.h"
#include "calotype/ops/gather.h"
#include "calotype/ops/resize.h"
#include "calotype/tensor/factories.h"
