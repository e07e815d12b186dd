#include "runtime/kernels/resize/run.h"

#include <algorithm>

#include "runtime/base/parallel.h"
#include "runtime/kernels/resize/prepared.h"
#include "runtime/portable/picture_rules.h"

namespace calotype::detail {
namespace {

/// Of an (H, W) or (H, W, C) tensor on the host, with a channel for each byte. Nothing if it has no
/// pixels, or its rows are not dense.
std::optional<MutableImageView> bytes_view_of(const Tensor& image) {
  const Dims& shape = image.shape();
  const Dims& strides = image.strides();
  const int size = image.element_size();
  const int64_t channels = shape.size() == 3 ? shape[2] : 1;
  const bool is_dense =
      (channels == 1 || strides[2] == 1) && (shape[1] == 1 || strides[1] == channels);
  if (!is_dense || std::max(shape[0], shape[1]) > max_image_side ||
      channels * size > max_image_bytes) {
    return std::nullopt;
  }
  MutableImageView view{static_cast<uint8_t*>(image.data_ptr()), static_cast<int>(shape[1]),
                        static_cast<int>(shape[0]), static_cast<int>(channels) * size};
  if (view.height > 1) {
    view.stride = strides[0] * size;
  }
  return channels > 0 && fault_of(view) == PictureFault::none ? std::optional(view) : std::nullopt;
}

Work work_of(const PreparedResize& plan, int source_height, int64_t source_bytes,
             int64_t out_bytes) {
  const size_t rows_read = plan.tables().source_rows.size();
  const double share = rows_read == 0 ? 1 : static_cast<double>(rows_read) / source_height;
  // A halving or a pick does little more than move its bytes.
  const bool is_light = rows_read == 0 || plan.tables().method == "nearest";
  return {
      plan.variants(), static_cast<int64_t>(share * static_cast<double>(source_bytes)) + out_bytes,
      source_bytes + out_bytes, DeviceKind::cpu, (is_light ? 4 : 1) * least_parallel_resize_bytes};
}

void resize_on_cpu(const Tensor& out, const ResizeJob& job, Filter filter,
                   const Schedule& schedule) {
  const std::optional<MutableImageView> source = bytes_view_of(job.source);
  const std::optional<MutableImageView> output = bytes_view_of(out);
  if (!source) {
    // BGR seen as RGB needs no copy of the source.
    const bool turns = job.source.stride(2) == -1 && job.source.size(2) == out.size(2);
    resize_on_cpu(turns ? out.flip(2) : out,
                  {turns ? job.source.flip(2) : job.source.clone(), job.shape, job.luma}, filter,
                  schedule);
  } else if (!output) {
    const Tensor dense = empty(out.shape(), out.dtype());
    resize_on_cpu(dense, job, filter, schedule);
    out.copy_(dense);
  } else if (job.shape.changes_nothing() && source->channels == output->channels) {
    for (int y = 0; y < output->height; ++y) {
      std::copy_n(source->row(y), output->row_bytes(), output->row(y));
    }
  } else {
    PreparedResize::of(spec_for(job.shape, filter, out.dtype(), out.size(2)))
        .run(*source, *output, job.luma, schedule);
  }
}

void run_one_pass(const Tensor& out, JobAt job_at, Filter filter, const Placement& where) {
  if (!where.device.is_cpu()) {
    resize_on_gpu(out, job_at, filter, where.device);
    return;
  }
  // Several images are spread over the threads, and a single one spreads its rows.
  parallel_for(out.size(0), where.schedule.kind == ScheduleKind::parallel ? threads() : 1,
               [&](size_t index, int /*slot*/) {
                 const auto k = static_cast<int64_t>(index);
                 resize_on_cpu(out[k], job_at(k), filter, where.schedule);
               });
}

}  // namespace

Schedule run_resize(const Tensor& out, JobAt job_at, Filter filter, const Schedule& schedule) {
  return run_picked(resize_work(out, job_at, filter), schedule, [&](const Schedule& picked) {
    const Placement where = place_resize(out.device(), picked);
    const auto with_one_pass_left = [&](int64_t k) {
      ResizeJob job = job_at(k);
      if (goes_vertical_first(filter, job.shape)) {
        const Tensor shortened = empty({1, job.shape.y.count, job.shape.x.source, out.size(3)},
                                       {out.dtype(), where.device});
        const ResizeJob down{job.source, job.shape.only_down(), job.luma};
        run_one_pass(shortened, down, filter, where);
        job = {shortened[0], job.shape.only_across()};
      }
      return job;
    };
    if (out.size(0) > 0) {
      run_one_pass(out, with_one_pass_left, filter, where);
    }
    return where.schedule;
  });
}

bool run_if_plain(const Tensor& out, const Tensor& image, Filter filter, const Schedule& schedule) {
  const std::optional<MutableImageView> source = bytes_view_of(image);
  const std::optional<MutableImageView> output = bytes_view_of(out);
  if (!out.device().is_cpu() || !image.device().is_cpu() || !source || !output ||
      overlap(*source, *output)) {
    return false;
  }
  const ResizeShape shape(source->width, source->height, output->width, output->height);
  if (goes_vertical_first(filter, shape) || shape.changes_nothing()) {
    return false;
  }
  const PreparedResize& plan = PreparedResize::of(
      spec_for(shape, filter, out.dtype(), output->channels / out.element_size()));
  const Schedule picked =
      pick(work_of(plan, source->height, image.nbytes(), out.nbytes()), schedule).schedule;
  if (!device_for(picked.kind).is_cpu()) {
    return false;
  }
  plan.run(*source, *output, {}, picked);
  return true;
}

Work resize_work(const Tensor& out, JobAt job_at, Filter filter) {
  if (!out.device().is_cpu() || out.size(0) == 0) {
    return {.data = out.device().kind};
  }
  // The first image stands for all, since the others' plans may not be kept.
  const ResizeJob first = job_at(0);
  const ResizeShape shape =
      goes_vertical_first(filter, first.shape) ? first.shape.only_down() : first.shape;
  int64_t source_bytes = first.source.nbytes();
  for (int64_t k = 1; k < out.size(0); ++k) {
    source_bytes += job_at(k).source.nbytes();
  }
  return work_of(PreparedResize::of(spec_for(shape, filter, out.dtype(), out.size(3))),
                 shape.y.source, source_bytes, out.nbytes());
}

Placement place_resize(const Device& data, const Schedule& schedule) {
  // Every method of a filter is built for the same schedules.
  static const Variants any_method = variants_of("resize", "u8", "linear");
  Placement where = place("resize", data, schedule);
  where.schedule = schedule_of(choose_variant(any_method, pick_by_rule(0, where.schedule)));
  return where;
}

SourceInUse source_in_use(const ResizeSpec& spec) {
  const ResizeShape& shape = spec.shape;
  const uint8_t all = goes_vertical_first(spec.filter, shape) || halves(spec) ? 1 : 0;
  SourceInUse used{std::vector(shape.x.source, all), std::vector(shape.y.source, all)};
  if (all == 0) {
    const ResizeTables& tables = PreparedResize::of(spec).tables();
    for (const int32_t row : tables.source_rows) {
      used.rows[row] = 1;
    }
    for (const int32_t first : tables.x.first) {
      std::fill_n(&used.columns[first], std::min(tables.x.taps, shape.x.source - first), 1);
    }
  }
  return used;
}

}  // namespace calotype::detail
