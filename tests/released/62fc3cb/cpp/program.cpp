// Uses the installed library. Run it in a folder that holds a copy of images/.

#include <calotype/calotype.h>
#include <calotype/core/error.h>
#include <calotype/core/image.h>
#include <calotype/core/luma.h>
#include <calotype/core/thread_pool.h>
#include <calotype/dataset/blob.h>
#include <calotype/dataset/load.h>
#include <calotype/dataset/prep.h>
#include <calotype/dataset/recipe.h>
#include <calotype/dispatch/schedule.h>
#include <calotype/files/arrays.h>
#include <calotype/gpu/device.h>
#include <calotype/ops/elementwise.h>
#include <calotype/ops/filter.h>
#include <calotype/ops/gather.h>
#include <calotype/ops/resize.h>
#include <calotype/tensor/factories.h>
#include <calotype/tensor/tensor.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace {

namespace ct = calotype;
namespace fs = std::filesystem;
using ct::Dims;
using ct::DType;
using ct::ErrorCode;
using ct::Tensor;
using Numbers = std::vector<double>;
using Paths = std::vector<fs::path>;
using Words = std::vector<std::string>;

int failures = 0;

void check(bool holds, int line, const char* text) {
  if (!holds) {
    std::cerr << "line " << line << ": " << text << '\n';
    ++failures;
  }
}

bool throws(ErrorCode code, const std::function<void()>& action) {
  try {
    action();
  } catch (const ct::Error& error) {
    return error.code() == code;
  }
  return false;
}

#define CHECK(...) check(__VA_ARGS__, __LINE__, #__VA_ARGS__)
#define CHECK_THROWS(code, ...) CHECK(throws(ErrorCode::code, [&] { (void)(__VA_ARGS__); }))

bool holds(const Tensor& x, const Numbers& values) {
  return x.to_vector<double>() == values;
}

bool same(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && a.dtype() == b.dtype() && holds(a, b.to_vector<double>());
}

template <typename T>
std::string printed(const T& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

/// What images/cat/colour.png holds, at 40x30.
int pixel(int x, int y, int channel) {
  return (x * x + 7 * y + 85 * channel + x * y) % 256;
}

int gray(int x, int y) {
  return (9798 * pixel(x, y, 0) + 19235 * pixel(x, y, 1) + 3735 * pixel(x, y, 2) + 16384) >> 15;
}

template <typename Function>
Tensor picture(int width, int height, int channels, Function value) {
  std::vector<uint8_t> bytes;
  for (int k = 0; k < width * height * channels; ++k) {
    bytes.push_back(value(k / channels % width, k / channels / width, k % channels));
  }
  return ct::tensor(bytes).view({height, width, channels}).squeeze(2);
}

Tensor colour() {
  return picture(40, 30, 3, pixel);
}

/// colour() at half the size, by the nearest filter.
Tensor half_colour() {
  return picture(20, 15, 3, [](int x, int y, int c) { return pixel(2 * x, 2 * y, c); });
}

Tensor half_gray() {
  return picture(20, 15, 1, [](int x, int y, int) { return gray(2 * x, 2 * y); });
}

void types() {
  Words names;
  for (const DType dtype :
       {DType::boolean, DType::u8, DType::u16, DType::u32, DType::u64, DType::i8, DType::i16,
        DType::i32, DType::i64, DType::f16, DType::f32, DType::f64}) {
    names.emplace_back(ct::name(dtype));
    CHECK(holds(ct::ones({2}, dtype), {1, 1}));
  }
  CHECK(names ==
        Words{"bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "f32", "f64"});
  CHECK(static_cast<double>(ct::Half(2049.0)) == 2048);
  const Dims dims = std::vector<int>{9, 3, 5};
  CHECK(dims == Dims{9, 3, 5} && dims.size() == 3 && dims[-1] == 5);
  CHECK(ct::to_string(dims) == "(9, 3, 5)" && printed(Dims{5}) == "(5,)");
}

void factories() {
  const Tensor x = ct::tensor({{1, 2, 3}, {4, 5, 6}});
  CHECK(x.dtype() == DType::i64 && holds(x, {1, 2, 3, 4, 5, 6}));
  CHECK(ct::tensor({1.5, 2}).dtype() == DType::f32);
  CHECK(ct::tensor(std::vector<int16_t>{1, 2}).dtype() == DType::i16);
  CHECK(ct::empty({2, 3}, {DType::u8, "cpu"}).nbytes() == 6);
  CHECK(holds(ct::zeros({2}, "cpu"), {0, 0}) && holds(ct::full({2}, 7), {7, 7}));
  CHECK(holds(ct::arange(3), {0, 1, 2}) && holds(ct::arange(1, 2, 0.5), {1, 1.5}));
  CHECK(same(ct::arange(2, 4, DType::u8), ct::tensor({2, 3}, DType::u8)));
  CHECK(ct::empty_like(x).shape() == x.shape());
  CHECK(same(ct::zeros_like(x), ct::full({2, 3}, 0)));
  CHECK(same(ct::ones_like(x, DType::f32), ct::ones({2, 3})));
  CHECK(holds(ct::full_like(x, 4), Numbers(6, 4)));

  const Tensor uniform = ct::rand({500}, 1);
  CHECK(std::ranges::all_of(uniform.to_vector<float>(), [](float v) { return v >= 0 && v < 1; }));
  CHECK(same(uniform, ct::rand_like(uniform, 1)) && !same(uniform, ct::rand({500}, 2)));
  CHECK(same(ct::randn({500}, 3), ct::randn_like(uniform, 3)));
  const Tensor dice = ct::randint(1, 4, {500}, 5);
  const std::vector<int> thrown = dice.to_vector<int>();
  CHECK(std::set(thrown.begin(), thrown.end()) == std::set{1, 2, 3});
  CHECK(same(dice, ct::randint_like(dice, 1, 4, 5)));
}

void views() {
  std::vector<int32_t> memory = {0, 1, 2, 3, 4, 5};
  const Tensor x = ct::wrap(memory.data(), {2, 3});
  CHECK(x.dim() == 2 && x.size(-1) == 3 && x.stride(0) == 3 && x.strides() == Dims{3, 1});
  CHECK(x.numel() == 6 && x.element_size() == 4 && x.is_writable() && x.device().is_cpu());
  CHECK(x.data_ptr() == memory.data() && x.data<int32_t>() == memory.data());
  CHECK(x.at<int32_t>({1, 1}) == 4 && x[1][-1].item<int>() == 5);
  CHECK(holds(x.t(), {0, 3, 1, 4, 2, 5}) && !x.t().is_contiguous());
  CHECK(same(x.transpose(0, 1), x.t()) && same(x.permute({1, 0}), x.t()));
  CHECK(holds(x.slice(1, 0, std::nullopt, 2), {0, 2, 3, 5}) && holds(x.select(1, 1), {1, 4}));
  CHECK(holds(x.flip(0), {3, 4, 5, 0, 1, 2}) && holds(x[0].expand({2, -1}), {0, 1, 2, 0, 1, 2}));
  CHECK(x.unsqueeze(0).shape() == Dims{1, 2, 3} && same(x.unsqueeze(1).squeeze(), x));
  CHECK(x.view({3, -1}).shape() == Dims{3, 2} && same(x.t().reshape({6}), x.t().flatten()));
  CHECK(x.t().contiguous().is_contiguous() && x.cpu().data_ptr() == x.data_ptr());
  CHECK(x.clone().data_ptr() != x.data_ptr() && same(x.to(DType::f16).to(DType::i32), x));
  CHECK(ct::to_string(x[0]) == "tensor([0, 1, 2], dtype=int32)" && printed(x) == ct::to_string(x));
  x[0] = 7;
  x[1] = ct::tensor({1, 2, 3});
  x.select(1, 0).fill_(9);
  x.select(1, 2).copy_(x.select(1, 1));
  CHECK(memory == std::vector<int32_t>{9, 7, 7, 9, 2, 2});

  const Tensor fixed(ct::TensorMemory{.data = memory.data(),
                                      .dtype = DType::i32,
                                      .shape = {2},
                                      .strides = {4},
                                      .writable = false,
                                      .owner = nullptr,
                                      .device = "cpu"});
  CHECK(holds(fixed, {9, 2}) && !fixed.memory().writable && Tensor().shape() == Dims{0});
  CHECK_THROWS(invalid_argument, fixed.fill_(0));
  CHECK_THROWS(wrong_type, x.data<float>());
}

void kernels(const ct::Schedule& schedule) {
  const Tensor bytes = ct::tensor({3, 16, 255}, DType::u8);
  const Tensor out = ct::empty_like(bytes);
  CHECK(holds(ct::square(bytes, schedule), {9, 0, 1}));
  CHECK(holds(ct::square_(ct::tensor({-1.5, 2}), schedule), {2.25, 4}));
  const ct::Schedule ran = ct::square_out(out, bytes, schedule);
  CHECK(ran.kind != ct::ScheduleKind::automatic && holds(out, {9, 0, 1}));
  CHECK(holds(ct::average(ct::tensor({-3, 4}), ct::tensor({0, 7}), schedule), {-2, 5}));
  CHECK(ct::average_out(out, bytes, bytes.flip(0), schedule).isa && holds(out, {129, 16, 129}));
  CHECK_THROWS(wrong_type, ct::average(bytes, bytes.to(DType::i32)));

  const Tensor matrix = ct::arange(6).view({3, 2});
  const Tensor i = ct::tensor({2, -3});
  const Tensor j = ct::tensor({1, 0}, DType::u8);
  CHECK(holds(ct::gather(matrix, i, schedule), {4, 5, 0, 1}));
  CHECK(holds(ct::gather(matrix, i, j, schedule), {5, 0}));
  const Tensor picked = ct::zeros({2, 2}, DType::i64);
  ct::gather_out(picked, matrix, i, schedule);
  ct::gather_out(picked[1], matrix, i, j, schedule);
  CHECK(holds(picked, {4, 5, 5, 0}));
  CHECK_THROWS(out_of_range, ct::gather(matrix, ct::tensor({0, 3})));
}

void resizing(const ct::Schedule& schedule) {
  const ct::ResizeOptions nearest = {
      .filter = ct::Filter::nearest, .luma = ct::cvtcolor_weights, .schedule = schedule};
  const ct::Size size = {.width = 20, .height = 15};
  const Tensor rgb = colour();
  CHECK(size == ct::Size{20, 15} && same(ct::resize(rgb, size, nearest), half_gray()));
  CHECK(same(ct::resize_batch({rgb, half_gray()}, size, nearest), half_gray().expand({2, 15, 20})));
  CHECK(same(ct::resize_channels(rgb, size, nearest), half_colour()));
  const Tensor out = ct::zeros({3, 15, 20}, DType::u8);
  ct::resize_out(out[0], rgb, nearest);
  ct::resize_batch_out(out.slice(0, 1), {rgb, rgb}, nearest);
  CHECK(same(out, half_gray().expand({3, 15, 20})));
  ct::resize_channels_out(out.permute({1, 2, 0}), rgb, nearest);
  CHECK(same(out.permute({1, 2, 0}), half_colour()));

  const ct::ImageView source = {
      .data = rgb.data<uint8_t>(), .width = 40, .height = 30, .channels = 3, .stride = 120};
  const ct::MutableImageView target = {out.data<uint8_t>(), 20, 15};
  ct::resize(source, target.upside_down(), nearest);
  CHECK(same(out[0].flip(0), half_gray()));
  CHECK(source.row_bytes() == 120 && *source.row(2) == pixel(0, 2, 0));
  CHECK(ct::ImageView(target).stride == 20);

  const Tensor averaged = picture(20, 15, 1, [](int x, int y, int) {
    const auto pair = [x](int row) { return gray(2 * x, row) + gray(2 * x + 1, row); };
    return (pair(2 * y) + pair(2 * y + 1) + 2) / 4;
  });
  CHECK(same(ct::resize(rgb, size, {.schedule = schedule}), averaged));

  const Tensor blob = ct::blob({half_colour()}, {.scale = 0.5,
                                                 .size = size,
                                                 .mean = {1, 2, 3},
                                                 .swap_rb = true,
                                                 .crop = false,
                                                 .schedule = schedule});
  CHECK(blob.shape() == Dims{1, 3, 15, 20} &&
        blob.at<float>({0, 2, 4, 5}) == (pixel(10, 8, 0) - 3) * 0.5);
  CHECK(same(ct::blob({rgb}, ct::BlobOptions())[0], rgb.permute({2, 0, 1}).to(DType::f32)));
}

void named_choices() {
  using enum ct::Filter;
  Words names;
  for (const ct::Filter filter : {linear, nearest, cubic, area, lanczos4, pil_nearest, pil_box,
                                  pil_bilinear, pil_hamming, pil_bicubic, pil_lanczos}) {
    names.emplace_back(ct::name(filter));
    CHECK(holds(ct::resize(ct::full({9, 7}, 80, DType::u8), {3, 2}, {filter}), Numbers(6, 80)));
  }
  CHECK(names == Words{"linear", "nearest", "cubic", "area", "lanczos4", "pil-nearest", "pil-box",
                       "pil-bilinear", "pil-hamming", "pil-bicubic", "pil-lanczos"});
  CHECK(ct::name(ct::Luma::opencv) == "opencv");
  const ct::LumaWeights weights = ct::pillow_weights;
  CHECK(weights.red == 19595 && weights.blue == 7471 && ct::imread_weights.red == 4 * 4899);

  using K = ct::ScheduleKind;
  for (const K kind : {K::automatic, K::scalar, K::simd, K::parallel, K::cuda, K::opencl}) {
    CHECK(ct::parse_schedule(ct::name(kind)).kind == kind);
  }
  const ct::Schedule pinned = {.kind = K::simd, .isa = ct::Isa::avx2};
  CHECK(ct::name(pinned) == "simd.avx2" && ct::parse_schedule("simd.avx2") == pinned);
  CHECK(ct::name(ct::Isa::baseline) == "baseline" && ct::name(ct::Isa::avx512) == "avx512");
  CHECK_THROWS(invalid_argument, ct::parse_schedule("no such schedule"));
}

void threads_and_devices() {
  const int usual = ct::threads();
  ct::set_threads(3);
  {
    const ct::ThreadLimit limit(1);
    CHECK(ct::threads() == 1);
  }
  CHECK(ct::threads() == 3);
  ct::set_threads(0);
  CHECK(ct::threads() == usual);

  const ct::Device second = "cuda:1";
  CHECK(second.kind == ct::DeviceKind::cuda && second.index == 1 && !second.is_cpu());
  CHECK(second == ct::Device(ct::DeviceKind::cuda, 1) && ct::name(second) == "cuda:1");
  CHECK(printed(ct::Device()) == "cpu" && ct::name(ct::DeviceKind::opencl) == "opencl");
  CHECK(ct::device_count(ct::DeviceKind::cpu) == 1 && ct::unavailable_reason("cpu").empty());
  CHECK(!ct::cuda_available() || ct::device_count(ct::DeviceKind::cuda) > 0);
  CHECK(!ct::opencl_available() || ct::device_count(ct::DeviceKind::opencl) > 0);
  CHECK(!ct::unavailable_reason("cuda:99").empty());
  CHECK_THROWS(unavailable, ct::zeros({1}, "cuda:99"));
  ct::set_gpu(1);
  CHECK(ct::gpu() == 1);
  ct::set_gpu(0);
  ct::synchronize("cpu");
  ct::release_cached_memory();
  CHECK(ct::StreamGuard::current("cuda") == nullptr);
  if (ct::cuda_available()) {
    const ct::StreamGuard guard("cuda", nullptr);
    CHECK(holds(ct::square(ct::arange(3, "cuda")).cpu(), {0, 1, 4}));
  }
}

void files_and_errors() {
  const Tensor x = ct::arange(6, DType::f32).view({2, 3}).t();
  ct::save_npy("x.npy", x);
  CHECK(same(ct::load_npy("x.npy"), x) && !ct::load_npy("x.npy").is_writable());
  CHECK_THROWS(not_found, ct::load_npy("missing.npy"));
  CHECK_THROWS(bad_data, ct::load_npy("images/cat/colour.png"));

  const ct::Error error = ct::Error(ErrorCode::io, "full", ENOSPC).about("a.npy");
  const std::runtime_error& base = error;
  CHECK(error.code() == ErrorCode::io && error.error_number() == ENOSPC);
  CHECK(std::string(base.what()) == "a.npy: full");
  using enum ErrorCode;
  CHECK(std::set{invalid_argument, not_found, io, bad_data, too_large, conflict, unavailable,
                 interrupted, internal, out_of_range, wrong_type, device}
            .size() == 12);
}

void recipes() {
  const ct::Recipe recipe = {.width = 20,
                             .height = 15,
                             .filter = ct::Filter::nearest,
                             .luma = ct::Luma::bt601,
                             .apply_exif = true,
                             .color = ct::Color::rgb,
                             .fit = ct::Fit::stretch,
                             .pad_value = 0,
                             .dtype = DType::f32,
                             .layout = ct::Layout::chw,
                             .scale = 0.5,
                             .mean = {1, 2, 3},
                             .std = {1, 2, 4},
                             .fast_decode = false,
                             .preset = ct::Preset::none,
                             .crop_pct = 0};
  CHECK(recipe.channels() == 3 && recipe.row_bytes() == 3600 && ct::pixel_version >= 1);
  const Paths paths = {"images/cat/colour.png"};
  const Tensor rows = ct::load(paths, {.recipe = recipe});
  CHECK(rows.shape() == recipe.shape(1) && rows.shape() == Dims{1, 3, 15, 20});
  CHECK(rows.at<float>({0, 2, 4, 5}) == (pixel(10, 8, 2) * 0.5 - 3) / 4);
  CHECK(ct::adapt(recipe, ct::Color::bgr, std::nullopt).mean == ct::PerChannel{3, 2, 1});
  CHECK(same(ct::load(paths, {ct::adapt(recipe, ct::Color::gray, DType::u8)})[0][0], half_gray()));
  CHECK(ct::load(paths).shape() == Dims{1, 512, 512});
  CHECK_THROWS(too_large, ct::load(paths, {.max_pixels = 10}));

  CHECK(ct::recipe_of(ct::Preset::none) == ct::Recipe() && ct::Recipe().layout == ct::Layout::hwc);
  const ct::Recipe torchvision = ct::recipe_of(ct::Preset::torchvision);
  CHECK(torchvision.fit == ct::Fit::crop && torchvision.luma == ct::Luma::pillow);
  CHECK(ct::recipe_of(ct::Preset::blob).color == ct::Color::bgr);
  const ct::Recipe yolo = ct::recipe_of(ct::Preset::yolo);
  CHECK(yolo.fit == ct::Fit::pad && yolo.pad_value == 114 && yolo.width == 640);
}

void preparing() {
  const Paths sources = {"images"};
  const std::atomic<bool> go_on = false;
  const std::atomic<bool> stop = true;
  size_t files_done = 0;
  Paths skipped;
  int warnings = 0;
  int notes = 0;
  int starts = 0;
  const ct::PrepOptions options = {
      .recipe = {.width = 20, .height = 15, .filter = ct::Filter::nearest},
      .schedule = ct::parse_schedule("simd"),
      .max_pixels = 100'000,
      .strict = false,
      .format = ct::Format::png,
      .quality = 95,
      .on_progress = [&](size_t done, size_t) { files_done = done; },
      .on_skip = [&](const ct::SkippedFile& file) { skipped.push_back(file.path); },
      .on_warning = [&](const std::string&) { ++warnings; },
      .interrupt = &go_on,
      .list = {},
      .classes = {"dog"},
      .shard = {.part = 0, .parts = 1},
      .dry_run = false,
      .on_note = [&](const std::string&) { ++notes; },
      .on_start = [&](const std::string&) { ++starts; },
      .decoder = ct::Decoding::fast};
  const ct::PrepSummary summary = ct::prep(sources, "out.npy", options);
  CHECK(summary.rows == 6 && summary.decoded == 6 && summary.reused == 0 && !summary.up_to_date);
  CHECK(summary.ignored == 1 && summary.bytes == fs::file_size("out.npy"));
  CHECK(summary.classes == Words{"dog", "cat"});
  CHECK(summary.skipped.size() == 1 && !summary.skipped.at(0).reason.empty());
  CHECK(skipped == Paths{"images/dog/cut.jpg"} && files_done == 7 && starts == 1 && warnings > 0);
  CHECK(summary.schedule.kind == ct::ScheduleKind::simd && !summary.reason.empty());
  const ct::StageTimes& times = summary.times;
  CHECK(times.reading + times.decoding + times.resizing + times.writing > 0);
  CHECK(summary.threads >= 1 && summary.seconds > 0);
  const ct::Oddities& odd = summary.oddities;
  CHECK(odd.rotated == 1 && odd.sixteen_bit == 0 && odd.cmyk == 0 && odd.misnamed == 0);
  const Tensor rows = ct::load_npy("out.npy").clone();
  CHECK(same(rows[0], half_gray()) && ct::prep(sources, "out.npy", options).up_to_date);
  const ct::PrepOptions like = ct::options_like("out.npy", options.on_warning);
  CHECK(like.recipe == options.recipe && like.classes == summary.classes);

  const auto prep_with = [&](const fs::path& output, auto change) {
    ct::PrepOptions changed = options;
    change(changed);
    return ct::prep(sources, output, changed);
  };
  prep_with("library.npy", [](auto& o) { o.decoder = ct::Decoding::library; });
  CHECK(same(ct::load_npy("library.npy"), rows));
  const size_t part = prep_with("part.npy", [](auto& o) { o.shard = ct::Shard{0, 2}; }).rows;
  CHECK(part > 0 && part < 6 && same(ct::load_npy("part.npy"), rows.slice(0, 0, part)));
  std::ofstream("list.txt") << "images/cat/colour.png\n";
  prep_with("listed.npy", [](auto& o) { o.list = "list.txt"; });
  CHECK(same(ct::load_npy("listed.npy")[6], half_gray()));
  CHECK(prep_with("no.npy", [](auto& o) { o.dry_run = true; }).rows == 7);
  CHECK_THROWS(bad_data, prep_with("no.npy", [](auto& o) { o.strict = true; }));
  CHECK_THROWS(interrupted, prep_with("no.npy", [&](auto& o) { o.interrupt = &stop; }));
  CHECK(!fs::exists("no.npy"));
  notes = 0;
  CHECK(prep_with("out.npy", [](auto& o) { o.recipe.width = 9; }).decoded == 6 && notes > 0);
  prep_with("small", [](auto& o) {
    o.format = ct::Format::jpeg;
    o.quality = 60;
  });
  CHECK(fs::exists("small/cat/colour.jpg"));
}

}  // namespace

int main() {
  types();
  factories();
  views();
  for (const char* name : {"auto", "scalar", "simd", "simd.baseline", "parallel"}) {
    kernels(ct::parse_schedule(name));
    resizing(ct::parse_schedule(name));
  }
  named_choices();
  threads_and_devices();
  files_and_errors();
  recipes();
  preparing();
  std::cout << (failures == 0 ? "passed" : "failed") << '\n';
  return failures == 0 ? 0 : 1;
}
