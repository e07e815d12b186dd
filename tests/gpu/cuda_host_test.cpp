// The host's side of CUDA, against the recording stand-in. No kernel runs here. The library loads
// its driver once, so each test needs a process of its own, as CTest gives it.

#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "calotype/calotype.h"
#include "runtime/codecs/png/png.h"
#include "runtime/compare/kernels/kernel_measurement.h"
#include "tests/gpu/recording_driver.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::SizeIs;

constexpr Schedule on_cuda{ScheduleKind::cuda};

class CudaHost : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_THAT(driver.calls, IsEmpty()) << "run each test in its own process";
  }

  void TearDown() override {
    driver.failures.clear();
    release_cached_memory();
    EXPECT_THAT(driver.faults, IsEmpty());
    EXPECT_EQ(driver.allocated_bytes, 0);
    EXPECT_EQ(driver.pinned_blocks, 0);
    EXPECT_EQ(driver.events, 0);
    EXPECT_EQ(driver.pushed_contexts, 0);
  }

  [[nodiscard]] std::vector<RecordedCall> calls(std::string_view name) const {
    std::vector<RecordedCall> found;
    std::ranges::copy_if(driver.calls, std::back_inserter(found),
                         [&](const RecordedCall& call) { return call.name == name; });
    return found;
  }
  [[nodiscard]] uint64_t bytes(std::string_view name) const {
    const std::vector<RecordedCall> found = calls(name);
    return std::accumulate(found.begin(), found.end(), uint64_t{0},
                           [](uint64_t sum, const RecordedCall& call) { return sum + call.bytes; });
  }
  [[nodiscard]] uint64_t uploaded() const { return bytes("cuMemcpyHtoDAsync"); }
  [[nodiscard]] uint64_t downloaded() const { return bytes("cuMemcpyDtoHAsync"); }
  [[nodiscard]] std::vector<RecordedCall> launches() const { return calls("cuLaunchKernel"); }
  /// Of the launches so far, which it then forgets.
  uint64_t take_thread_count() {
    uint64_t count = 0;
    for (const auto& launch : launches()) {
      count += uint64_t{launch.blocks[0]} * launch.blocks[1] * launch.blocks[2] *
               launch.threads[0] * launch.threads[1] * launch.threads[2];
    }
    driver.calls.clear();
    return count;
  }

  DriverRecord& driver = driver_record();
};

TEST_F(CudaHost, WorkOnTheCpuNeverTouchesTheDriver) {
  square(gather(rand({1 << 20}, 1), arange(5)));
  resize(zeros({9, 9}, DType::u8), {3, 3});
  EXPECT_THAT(driver.calls, IsEmpty());
}

TEST_F(CudaHost, EachDeviceWorksInItsPrimaryContext) {
  EXPECT_TRUE(cuda_available());
  EXPECT_EQ(device_count(DeviceKind::cuda), 2);
  EXPECT_THAT(calls("cuDevicePrimaryCtxRetain"), IsEmpty());
  square(empty({8}, "cuda:1"));
  std::thread([] { square(empty({8}, "cuda:1")); }).join();
  square(empty({8}, "cuda"));
  set_gpu(1);
  square(zeros({8}), on_cuda);
  const auto on = [](int device) { return Field(&RecordedCall::device, device); };
  EXPECT_THAT(launches(), ElementsAre(on(1), on(1), on(0), on(1)));
  EXPECT_THAT(calls("cuDevicePrimaryCtxRetain"), SizeIs(2));
  EXPECT_THAT(calls("cuModuleLoadDataEx"), SizeIs(2));
}

TEST_F(CudaHost, BytesSurviveStagingInPieces) {
  for (const int64_t size : {1, 4 << 20, (4 << 20) + 1, 21'000'003}) {
    const Tensor sent = randint(0, 256, {size}, size, DType::u8);
    const Tensor changed = sent.clone();
    const Tensor first = changed.to("cuda");
    changed.fill_(0);
    const Tensor second = first.to("cuda:1");
    EXPECT_TRUE(second.to_vector<uint8_t>() == sent.to_vector<uint8_t>()) << size;
  }
  EXPECT_EQ(driver.pinned_blocks, 4);
}

TEST_F(CudaHost, HostDataCrossesOnceEachWay) {
  const Tensor a = zeros({100, 30}).t();
  average(a, a.clone(), on_cuda);
  EXPECT_EQ(uploaded(), 2 * a.nbytes());
  EXPECT_EQ(downloaded(), a.nbytes());
  EXPECT_THAT(launches(), SizeIs(1));
}

TEST_F(CudaHost, ChainedKernelsCopyNothing) {
  const Tensor a = average(square(rand({70, 70}, 1, "cuda")), ones({70, 70}, "cuda").t());
  const Tensor image = square_(a).slice(0, 3).contiguous().to(DType::u8);
  const Tensor i = randint(0, 70, {1500}, 2, "cuda");
  const Tensor j = arange(1500, {DType::i32, "cuda"});
  EXPECT_EQ(uploaded() + downloaded(), 0);
  EXPECT_THAT(calls("cuStreamSynchronize"), IsEmpty());
  EXPECT_THAT(calls("cuEventSynchronize"), IsEmpty());

  gather(a, i, j);
  EXPECT_EQ(uploaded(), 0);
  EXPECT_EQ(downloaded(), sizeof(uint64_t)) << "the verdict on the indices";
  driver.calls.clear();
  resize(image, {8, 8});
  EXPECT_THAT(calls("cuMemcpyHtoDAsync"), SizeIs(1)) << "the weights";
  EXPECT_EQ(downloaded(), 0);
}

TEST_F(CudaHost, AllocationsAreReused) {
  const Tensor x = zeros({1000}, "cuda");
  for (int round = 0; round < 50; ++round) {
    std::ignore = square(x.slice(0, round)).cpu();
  }
  EXPECT_THAT(calls("cuMemAlloc"), SizeIs(2));
  EXPECT_THAT(calls("cuMemFree"), IsEmpty());
}

TEST_F(CudaHost, WorkGoesToTheCallersStream) {
  int handle = 0;
  const void* kept = empty({64}, "cuda").data_ptr();
  {
    const StreamGuard guard("cuda", &handle);
    EXPECT_NE(square(arange(32).to("cuda")).data_ptr(), kept) << "that is another stream's";
    square(zeros({64}), on_cuda);
    synchronize("cuda");
  }
  for (const char* name :
       {"cuMemcpyHtoDAsync", "cuLaunchKernel", "cuMemcpyDtoHAsync", "cuStreamSynchronize"}) {
    EXPECT_THAT(calls(name), testing::AllOf(testing::Not(IsEmpty()),
                                            Each(Field(&RecordedCall::stream, &handle))));
  }
  zeros({1}, "cuda");
  EXPECT_EQ(launches().back().stream, nullptr);
}

TEST_F(CudaHost, ThreadsOnThePerThreadStreamShareNoMemory) {
  const auto work = [] {
    const StreamGuard guard("cuda", reinterpret_cast<void*>(2));
    zeros({64}, "cuda");
    zeros({64}, "cuda");
  };
  work();
  std::thread(work).join();
  EXPECT_THAT(calls("cuMemAlloc"), SizeIs(2));
}

TEST_F(CudaHost, BorrowedMemoryIsUsedWhereItIsAndNeverFreed) {
  auto* theirs = static_cast<float*>(allocate_elsewhere(400));
  square_(wrap(theirs, {100}, {}, "cuda").slice(0, 1));
  release_cached_memory();
  EXPECT_THAT(launches().at(0).addresses, Each(reinterpret_cast<uintptr_t>(theirs) + 4));
  EXPECT_THAT(calls("cuMemAlloc"), IsEmpty());
  EXPECT_THAT(calls("cuMemFree"), IsEmpty());
}

TEST_F(CudaHost, LaunchesAreLegalAndCover2To32Elements) {
  constexpr int64_t count = int64_t{1} << 32;
  const Tensor bytes = empty({count + 16}, {DType::u8, "cuda"});
  const Tensor x = bytes.slice(0, 0, count);
  square_(x);
  EXPECT_EQ(take_thread_count(), count / 16);
  average_out(x, x, x);
  EXPECT_EQ(take_thread_count(), count / 16);
  square_(bytes.slice(0, 1, count + 1));
  EXPECT_EQ(take_thread_count(), count / 4) << "not aligned";
  square_(x.view({-1, 4}).slice(1, 0, 2));
  EXPECT_EQ(take_thread_count(), count / 8) << "2^30 short rows";
  x.fill_(1);
  EXPECT_EQ(take_thread_count(), count / 16);
  randint(0, 9, {count}, 1, {DType::u8, "cuda"});
  EXPECT_EQ(take_thread_count(), count);
  gather(x, empty({count}, {DType::i64, "cuda"}));
  EXPECT_EQ(take_thread_count(), count / 4);
  resize(x.view({1 << 16, 256, 256, 1}), {256, 256});
  EXPECT_THAT(launches(), SizeIs(1));
  EXPECT_EQ(take_thread_count(), count / 16);
}

TEST_F(CudaHost, AnOddLengthKeepsItsWideLoads) {
  square(empty({(1 << 20) + 3}, "cuda"));
  EXPECT_EQ(take_thread_count(), (1 << 18) + 256);
}

TEST_F(CudaHost, ABatchOfMixedSizesIsOneLaunch) {
  std::vector<Tensor> images;
  for (const Dims& shape :
       {Dims{64, 64}, Dims{128, 128}, Dims{7, 9, 3}, Dims{2000, 3000}, Dims{100, 70}}) {
    images.push_back(empty(shape, {DType::u8, "cuda"}));
  }
  for (size_t filter = 0; filter < filter_names.size(); ++filter) {
    driver.calls.clear();
    resize_batch(images, {64, 64}, {static_cast<Filter>(filter)});
    EXPECT_THAT(launches(), SizeIs(1)) << filter_names[filter];
    resize_batch({images[1], images[4]}, {64, 64}, {static_cast<Filter>(filter)});
    const bool reuses_taps = filter >= static_cast<size_t>(Filter::pil_box) ||
                             filter_names[filter] == "cubic" || filter_names[filter] == "lanczos4";
    EXPECT_EQ(launches().back().bytes > 0, reuses_taps) << "shared memory";
  }
}

TEST_F(CudaHost, EmptyTensorsLaunchNothing) {
  const Tensor none = zeros({0, 3}).to("cuda");
  EXPECT_EQ(average(square(none), none).cpu().shape(), none.shape());
  gather(none, arange(0, "cuda"));
  resize(empty({0, 4, 4, 1}, {DType::u8, "cuda"}), {2, 2});
  EXPECT_THAT(launches(), IsEmpty());
  EXPECT_EQ(uploaded() + downloaded(), 0);
}

TEST_F(CudaHost, PrepResizesManyPicturesInEachLaunch) {
  set_threads(2);
  TemporaryFolder folder;
  constexpr int pixels = 50 * 40;
  for (int k = 0; k < 70; ++k) {
    folder.write("in/" + std::to_string(k) + ".png", encode_png(Picture(50, 40).view()));
  }
  prep(std::array{folder / "in"}, folder / "out.npy", {.recipe = {8, 8}, .schedule = on_cuda});
  std::string order;
  for (const RecordedCall& call : driver.calls) {
    order += call.name == "cuMemcpyHtoDAsync" && call.bytes == pixels ? "u" : "";
    order += call.name == "cuLaunchKernel" ? "L" : "";
    order += call.name == "cuMemcpyDtoHAsync" ? "D" : "";
  }
  EXPECT_EQ(std::erase(order, 'u'), 70);
  EXPECT_EQ(order, "LDLDLD");
}

TEST_F(CudaHost, PrepFailsWithTheDeviceAndSkipsNoFileForIt) {
  TemporaryFolder folder;
  folder.write("in/a.png", encode_png(Picture(5, 4).view()));
  driver.failures["cuMemAlloc"] = 2;
  EXPECT_THAT([&] { prep(std::array{folder / "in"}, folder / "out.npy", {.schedule = on_cuda}); },
              fails_with(ErrorCode::too_large, "cuda:0 is out of memory"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out.npy"));
}

TEST_F(CudaHost, AFullDeviceGivesUpItsCacheBeforeItFails) {
  driver.memory_bytes = 1 << 20;
  empty({200'000}, {DType::u8, "cuda"});
  const Tensor most = empty({1'040'000}, {DType::u8, "cuda"});
  EXPECT_THAT([] { zeros({10'000}, "cuda"); },
              fails_with(ErrorCode::too_large, "cuda:0 is out of memory: 40000 bytes"));
}

TEST_F(CudaHost, TheCacheKeepsAQuarterOfTheDeviceAtMost) {
  driver.memory_bytes = 1 << 20;
  for (int64_t size = 1000; size < 500'000; size += size / 5) {
    empty({size}, {DType::u8, "cuda"});
    EXPECT_LE(driver.allocated_bytes, driver.memory_bytes / 4);
  }
}

TEST_F(CudaHost, EveryFailureIsPassedOnAndCanBeRecoveredFrom) {
  for (const char* name :
       {"cuDevicePrimaryCtxRetain", "cuCtxPushCurrent", "cuMemAlloc", "cuMemHostAlloc",
        "cuEventCreate", "cuEventSynchronize", "cuMemcpyHtoDAsync", "cuEventRecord",
        "cuModuleLoadDataEx", "cuModuleGetFunction", "cuLaunchKernel", "cuMemcpyDtoHAsync"}) {
    driver.failures = {{name, 700}};
    EXPECT_THAT([] { square(zeros({4}), on_cuda); },
                fails_with(ErrorCode::device, ": a made-up failure (CUDA error 700)"))
        << name;
  }
  driver.failures.clear();
  EXPECT_THAT(arange(3).to("cuda").to_vector<int>(), ElementsAre(0, 1, 2));
}

TEST_F(CudaHost, GatherIsOneLaunchAndOneFlag) {
  const Tensor indices = empty({5000}, {DType::i64, "cuda"});
  gather(empty({70, 70}, "cuda"), indices, indices);
  EXPECT_THAT(launches(), SizeIs(1));
  EXPECT_THAT(calls("cuMemcpyDtoHAsync"), ElementsAre(Field(&RecordedCall::bytes, 8)));
}

TEST_F(CudaHost, AColourBatchIsOneLaunchInAnyLayout) {
  for (const DType dtype : {DType::u8, DType::u16, DType::f32}) {
    const TensorOptions there{dtype, "cuda"};
    const std::vector<Tensor> ragged = {empty({64, 50, 3}, there), empty({7, 9, 3}, there).flip(2),
                                        empty({3, 90, 70}, there).permute({1, 2, 0}),
                                        empty({30, 40, 4}, there).slice(2, 0, 3)};
    driver.calls.clear();
    resize_batch_out(empty({4, 3, 32, 32}, there).permute({0, 2, 3, 1}), ragged,
                     {Filter::pil_bicubic});
    EXPECT_THAT(launches(), SizeIs(1));
    resize_channels(empty({16, 40, 50, 4}, there), {9, 9}, {Filter::nearest});
    EXPECT_THAT(launches(), SizeIs(2));
  }
  driver.calls.clear();
  const TensorOptions bytes{DType::u8, "cuda"};
  blob({empty({8, 9, 3}, bytes), empty({20, 5, 3}, bytes)}, {.size = Size{4, 4}, .swap_rb = true});
  EXPECT_THAT(launches(), SizeIs(2)) << "the resize, and the floats";
}

TEST_F(CudaHost, AGraphCaptureIsRefusedUnlessTheCallOnlyLaunches) {
  int handle = 0;
  const StreamGuard guard("cuda", &handle);
  const Tensor x = square(empty({64}, "cuda"));
  driver.captured_stream = &handle;
  const auto refused = fails_with(ErrorCode::unavailable, "captured into a CUDA graph");
  EXPECT_THAT([&] { square(x); }, refused) << "even though the cache has a block";
  EXPECT_THAT([&] { return x.cpu(); }, refused);
  EXPECT_THAT([&] { x.copy_(zeros({64})); }, refused);
  EXPECT_THAT([] { synchronize("cuda"); }, refused);
  square_(x);
  EXPECT_THAT(launches(), SizeIs(2));
}

TEST_F(CudaHost, RefusedPtxComesWithTheCompilersLog) {
  driver.failures["cuModuleLoadDataEx"] = 218;
  driver.compiler_log = "line 9: Unsupported .version";
  EXPECT_THAT([] { square(empty({4}, "cuda")); },
              fails_with(ErrorCode::device, "compile a kernel (line 9: Unsupported .version)"));
}

TEST_F(CudaHost, TensorsOnDifferentDevicesAreRefused) {
  const Tensor first = empty({4}, "cuda");
  EXPECT_THAT([&] { average(first, empty({4}, "cuda:1")); },
              fails_with(ErrorCode::invalid_argument, "b on cuda:1, and another on cuda:0"));
  EXPECT_THAT([] { zeros({1}, "cuda:2"); },
              fails_with(ErrorCode::unavailable, "cuda:2: the last CUDA device is number 1"));
  EXPECT_THAT(launches(), IsEmpty());
}

TEST_F(CudaHost, ADeviceThatIsListedButWillNotStartIsLeftOut) {
  driver.failures["cuDevicePrimaryCtxRetain"] = 46;
  const measure::KernelWorkload workload =
      measure::WorkloadMaker().make(measure::case_with(measure::Kernel::square, 9));
  const measure::Measurement measurement = measure::measure(workload, std::array{on_cuda}, {});
  ASSERT_EQ(measurement.unavailable.size(), 1);
  EXPECT_THAT(measurement.unavailable[0].reason, testing::HasSubstr("could not start"));

  Profile profile{};
  profile.key = current_profile_key();
  profile.gpu = {DeviceKind::cuda, detail::gpu_of("cuda").info().name, 1 << 30, 0, 0, 1e9};
  const Schedule scalar{ScheduleKind::scalar, Isa::baseline};
  profile.sizes(variants_of("square", "f32", {})) = {{72, scalar, 1, scalar, 1e-6}};
  activate(profile);
  EXPECT_EQ(workload.run(workload.out, workload.inputs, {}), scalar);
  driver.failures.clear();
  EXPECT_EQ(workload.run(workload.out, workload.inputs, {}), on_cuda);
}

TEST_F(CudaHost, NoDevice) {
  driver.failures["cuInit"] = 100;
  EXPECT_FALSE(cuda_available());
  EXPECT_THAT([] { square(zeros({1}), on_cuda); },
              fails_with(ErrorCode::unavailable,
                         "cannot run square on cuda:0: the NVIDIA driver sees no device"));
}

TEST_F(CudaHost, ADeviceThatIsTooOld) {
  driver.capability_major = 6;
  EXPECT_THAT([] { zeros({1}, "cuda"); }, fails_with(ErrorCode::unavailable, "capability is 6.0"));
}

TEST_F(CudaHost, AForkedChildLeavesTheDriverAlone) {
  Tensor kept = zeros({4}, "cuda");
  driver.calls.clear();
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_FALSE(cuda_available());
    EXPECT_THAT([&] { return kept.cpu(); }, fails_with(ErrorCode::unavailable, "fork"));
    kept = Tensor();
    release_cached_memory();
    _exit(driver.calls.empty() && !HasFailure() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace calotype::test
