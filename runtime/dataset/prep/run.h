#pragma once

#include "runtime/dataset/prep/writer.h"

// prep's main loop.
namespace calotype {

/// Gives the writer every entry that is not settled, with the files spread over the threads, and
/// commits. Fills in the summary's counts, times and schedule.
void run_job(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary);

/// The same without the commit.
void make_job_rows(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary);

}  // namespace calotype
