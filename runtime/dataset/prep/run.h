#pragma once

#include "runtime/dataset/prep/writer.h"

// prep's main loop.
namespace calotype {

/// Gives the writer every entry that is not settled, with the files spread over the threads, and
/// commits. Fills in the summary's counts, times and schedule.
void run_job(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary);

}  // namespace calotype
