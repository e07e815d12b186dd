#pragma once

/// Marks what the shared library exports. Everything else in it is hidden.
#ifdef __GNUC__
#define CALOTYPE_API __attribute__((visibility("default")))
#else
#define CALOTYPE_API
#endif
