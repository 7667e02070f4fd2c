#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <new>
#include <vector>

#include "devices/devices.h"
#include "hone/core/fail.h"
#include "hone/core/system_library.h"

namespace hone {
namespace {

// clang-format off
#define HONE_OPENCL_FUNCTIONS(X) \
  X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext) \
  X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFinish) X(clCreateBuffer) \
  X(clReleaseMemObject) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueFillBuffer) \
  X(clEnqueueCopyBuffer) \
  X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram) \
  X(clCreateKernel) X(clReleaseKernel) X(clSetKernelArg) X(clEnqueueNDRangeKernel) \
  X(clGetKernelWorkGroupInfo)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
struct Loader {
  Loader() {
    const SystemLibrary library({"libOpenCL.so.1"}, "this machine has no OpenCL driver");
#define HONE_BIND(name) library.bind(name, #name);
    HONE_OPENCL_FUNCTIONS(HONE_BIND)
#undef HONE_BIND
  }
#define HONE_DECLARE(name) decltype(&::name) name = nullptr;
  HONE_OPENCL_FUNCTIONS(HONE_DECLARE)
#undef HONE_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses)

const Loader& loader() {
  static const Loader loaded;
  return loaded;
}

void check(cl_int result, std::string_view action) {
  if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_INVALID_BUFFER_SIZE)
    throw std::bad_alloc();
  if (result != CL_SUCCESS) fail("OpenCL cannot {} (error {})", action, result);
}

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Calls a function whose last parameter takes its status, and owns what it returns.
template <class Handle, class Create, class... Arguments>
Owned<Handle> make(std::string_view action, cl_int (*release)(Handle), Create create,
                   Arguments... arguments) {
  cl_int result = CL_SUCCESS;
  Handle handle = create(arguments..., &result);
  check(result, action);
  return {handle, release};
}

template <class Value>
Value info_of(cl_device_id device, cl_device_info name) {
  Value value{};
  check(loader().clGetDeviceInfo(device, name, sizeof value, &value, nullptr), "describe a device");
  return value;
}

DeviceInfo describe(cl_device_id device) {
  // Work-groups are one-dimensional, so the limit of the first dimension applies too.
  const size_t threads =
      std::min(info_of<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
               info_of<std::array<size_t, 16>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0]);
  return {.name = info_of<std::array<char, 1024>>(device, CL_DEVICE_NAME).data(),
          .group_threads = static_cast<int64_t>(threads),
          .local_bytes = static_cast<int64_t>(info_of<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE))};
}

cl_device_id find_opencl_device(int index) {
  constexpr cl_uint most = 64;
  std::array<cl_platform_id, most> platforms{};
  cl_uint platform_count = 0;
  // Having none is an error to both of these calls.
  if (loader().clGetPlatformIDs(most, platforms.data(), &platform_count) != CL_SUCCESS)
    platform_count = 0;
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : std::span(platforms).first(std::min(platform_count, most))) {
    std::array<cl_device_id, most> found{};
    cl_uint count = 0;
    if (loader().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, most, found.data(), &count) !=
        CL_SUCCESS)
      continue;
    devices.insert(devices.end(), found.begin(), found.begin() + std::min(count, most));
  }
  std::ranges::stable_partition(devices, [](cl_device_id device) {
    return (info_of<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  });
  if (index >= std::ssize(devices))
    fail("there is no device opencl:{}; this machine has {}", index, devices.size());
  return devices[index];
}

/// OpenCL's buffers have no addresses, so each is given a range of made-up ones.
constexpr int offset_bits = 44;

struct Program {
  Owned<cl_program> handle;
  std::map<std::string, Owned<cl_kernel>> kernels;
};

/// What all the queues on one device have in common.
struct OpenClContext {
  explicit OpenClContext(cl_device_id own)
      : device(own),
        handle(make("open a device", loader().clReleaseContext, loader().clCreateContext, nullptr,
                    1, &device, nullptr, nullptr)) {}

  cl_device_id device;
  Owned<cl_context> handle;
  /// For the two maps, and for a kernel's arguments until it is queued.
  std::recursive_mutex mutex;
  std::map<uintptr_t, Owned<cl_mem>> buffers;
  std::map<std::string, Program> programs;  // by digest
};

/// OpenCL has no quicker way to queue the same work again.
class RepeatedWork final : public Replay {
 public:
  void record(Device::Work work) override { work_ = std::move(work); }
  void queue() override { work_(); }

 private:
  Device::Work work_;
};

class OpenClDevice final : public Device {
 public:
  explicit OpenClDevice(std::shared_ptr<OpenClContext> context)
      : context_(std::move(context)),
        device_(context_->device),
        queue_(make("make a queue", cl_.clReleaseCommandQueue, cl_.clCreateCommandQueue,
                    context_->handle.get(), device_, 0)) {}
  ~OpenClDevice() override { cl_.clFinish(queue_.get()); }

  [[nodiscard]] std::unique_ptr<Device> another_queue() const override {
    return std::make_unique<OpenClDevice>(context_);
  }

  std::byte* allocate(int64_t bytes) override {
    const auto most = info_of<cl_ulong>(device_, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    if (static_cast<cl_ulong>(bytes) > most) {
      fail("{} bytes are needed in one piece, but {} allows an allocation of at most {}", bytes,
           describe(device_).name, most);
    }
    const std::scoped_lock lock(context_->mutex);
    uintptr_t number = 1;
    while (context_->buffers.contains(number)) ++number;
    context_->buffers[number] = make("allocate", cl_.clReleaseMemObject, cl_.clCreateBuffer,
                                     context_->handle.get(), CL_MEM_READ_WRITE, bytes, nullptr);
    return reinterpret_cast<std::byte*>(number << offset_bits);
  }

  void release(std::byte* memory) noexcept override {
    const std::scoped_lock lock(context_->mutex);
    context_->buffers.erase(reinterpret_cast<uintptr_t>(memory) >> offset_bits);
  }

  void transfer(Direction direction, std::byte* to, const std::byte* from,
                const Rows& rows) override {
    for (int64_t row = 0; rows.bytes > 0 && row < rows.count; ++row)
      transfer_row(direction, to + row * rows.to_pitch, from + row * rows.from_pitch, rows.bytes);
  }

  void fill(std::byte* to, int64_t bytes, std::byte value) override {
    if (bytes == 0) return;
    const auto [buffer, offset] = locate(to);
    check(cl_.clEnqueueFillBuffer(queue_.get(), buffer, &value, 1, offset, bytes, 0, nullptr,
                                  nullptr),
          "fill memory");
  }

  void launch(const Routine& routine, const Launch& launch) override {
    const std::scoped_lock lock(context_->mutex);
    cl_kernel kernel = kernel_of(routine);
    cl_uint position = 0;
    const auto pass = [&](const void* value, size_t bytes) {
      check(cl_.clSetKernelArg(kernel, position++, bytes, value), "pass an argument");
    };
    for (const auto& [data, bytes] : launch.arguments) {
      if (bytes > 0) {
        pass(data, bytes);
        continue;
      }
      const Location location = locate(data);
      pass(static_cast<const void*>(&location.buffer), sizeof(cl_mem));
      pass(&location.offset, sizeof location.offset);
    }
    const auto group = static_cast<size_t>(routine.threads);
    const size_t all = group * launch.blocks;
    check(cl_.clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &all, &group, 0, nullptr,
                                     nullptr),
          "launch a kernel");
  }

  // Nothing asks these of an OpenCL device.
  std::shared_ptr<std::byte> allocate_for_caller(int64_t /*bytes*/) override { needs_cuda(); }
  TensorMap map_of(const BoxSource& /*source*/) override { needs_cuda(); }
  [[nodiscard]] Lender lender() const override { needs_cuda(); }

  void with_stream(const std::function<void(void*)>& /*work*/) override {
    fail("libraries cannot run on OpenCL");
  }
  void on_stream(void* /*stream*/, const Work& work) override { work(); }
  void finish() override { check(cl_.clFinish(queue_.get()), "finish its work"); }
  void unload() override {
    const std::scoped_lock lock(context_->mutex);
    context_->programs.clear();
  }
  std::unique_ptr<Replay> make_replay() override { return std::make_unique<RepeatedWork>(); }

  double time(const Work& work) override {
    finish();
    const auto start = std::chrono::steady_clock::now();
    work();
    finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  [[nodiscard]] int64_t cache_bytes() const override {
    return static_cast<int64_t>(info_of<cl_ulong>(device_, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE));
  }

 private:
  struct Location {
    cl_mem buffer;
    cl_ulong offset;
  };

  [[noreturn]] static void needs_cuda() { fail<Bug>("OpenCL was asked for what only CUDA has"); }

  void transfer_row(Direction direction, std::byte* to, const std::byte* from, size_t bytes) {
    const auto [buffer, offset] = locate(direction == Direction::ToDevice ? to : from);
    if (direction == Direction::ToDevice) {
      check(cl_.clEnqueueWriteBuffer(queue_.get(), buffer, CL_TRUE, offset, bytes, from, 0, nullptr,
                                     nullptr),
            "copy to the device");
    } else if (direction == Direction::ToHost) {
      check(cl_.clEnqueueReadBuffer(queue_.get(), buffer, CL_FALSE, offset, bytes, to, 0, nullptr,
                                    nullptr),
            "copy from the device");
    } else {
      const Location target = locate(to);
      check(cl_.clEnqueueCopyBuffer(queue_.get(), buffer, target.buffer, offset, target.offset,
                                    bytes, 0, nullptr, nullptr),
            "copy within the device");
    }
  }

  [[nodiscard]] Location locate(const void* address) const {
    const std::scoped_lock lock(context_->mutex);
    const auto bits = reinterpret_cast<uintptr_t>(address);
    const auto found = context_->buffers.find(bits >> offset_bits);
    ensure(found != context_->buffers.end(), "an address is not the device's");
    return {found->second.get(), bits & ((uintptr_t{1} << offset_bits) - 1)};
  }

  cl_kernel kernel_of(const Routine& routine) {
    Program& program = context_->programs[routine.digest];
    if (!program.handle) program.handle = build(routine);
    Owned<cl_kernel>& kernel = program.kernels[routine.symbol];
    if (!kernel) {
      Owned<cl_kernel> found = make("find a kernel", cl_.clReleaseKernel, cl_.clCreateKernel,
                                    program.handle.get(), routine.symbol);
      check_fit(found.get(), routine.threads);
      kernel = std::move(found);
    }
    return kernel.get();
  }

  template <class Value>
  int64_t kernel_info(cl_kernel kernel, cl_kernel_work_group_info name) const {
    Value value = 0;
    check(cl_.clGetKernelWorkGroupInfo(kernel, device_, name, sizeof value, &value, nullptr),
          "describe a kernel");
    return static_cast<int64_t>(value);
  }

  /// A kernel that needs many registers may be allowed fewer threads than the device's most.
  void check_fit(cl_kernel kernel, int64_t threads) const {
    const DeviceInfo device = describe(device_);
    const int64_t most =
        std::min(device.group_threads, kernel_info<size_t>(kernel, CL_KERNEL_WORK_GROUP_SIZE));
    if (threads > most) {
      fail("its work-groups have {} threads, but {} allows it {}; use the target opencl,group={}",
           threads, device.name, most, most);
    }
    const int64_t bytes = kernel_info<cl_ulong>(kernel, CL_KERNEL_LOCAL_MEM_SIZE);
    if (bytes > device.local_bytes) {
      fail(
          "its work-groups need {} bytes of local memory, but {} has {}; use the target "
          "opencl,local={}",
          bytes, device.name, device.local_bytes, device.local_bytes / 1024);
    }
  }

  Owned<cl_program> build(const Routine& routine) {
    const char* source = routine.code;
    const auto length = static_cast<size_t>(routine.code_bytes);
    auto program = make("read a kernel", cl_.clReleaseProgram, cl_.clCreateProgramWithSource,
                        context_->handle.get(), 1, &source, &length);
    // Quantising rounds a quotient, so its last bit matters.
    const bool divides_exactly =
        (info_of<cl_device_fp_config>(device_, CL_DEVICE_SINGLE_FP_CONFIG) &
         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    const char* options = divides_exactly ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    if (cl_.clBuildProgram(program.get(), 1, &device_, options, nullptr, nullptr) == CL_SUCCESS)
      return program;
    size_t size = 0;
    cl_.clGetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::vector<char> log(size + 1);
    cl_.clGetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, size, log.data(),
                              nullptr);
    fail("OpenCL cannot build {}: {}", routine.symbol, log.data());
  }

  const Loader& cl_ = loader();
  std::shared_ptr<OpenClContext> context_;
  cl_device_id device_;
  Owned<cl_command_queue> queue_;
};

}  // namespace

DeviceInfo describe_opencl_device(int index) { return describe(find_opencl_device(index)); }

std::unique_ptr<Device> open_opencl_device(int index) {
  return std::make_unique<OpenClDevice>(std::make_shared<OpenClContext>(find_opencl_device(index)));
}

}  // namespace hone
