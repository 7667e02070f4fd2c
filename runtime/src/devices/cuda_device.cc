#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "devices/cuda_graph.h"
#include "devices/devices.h"
#include "hone/core/arithmetic.h"

namespace hone::cuda {
namespace {

/// What all the queues on one GPU have in common.
struct Card {
  explicit Card(CUdevice device) : context(std::make_shared<PrimaryContext>(device)) {}

  std::shared_ptr<PrimaryContext> context;
  LoadedKernels kernels{*context};
};

/// It keeps what is freed, which the driver's own pool would give up at each synchronisation.
Handle make_pool(const PrimaryContext& context) {
  return context.make(driver().cuMemPoolDestroy, [&](CUmemoryPool* made) {
    const CUmemPoolProps properties{CU_MEM_ALLOCATION_TYPE_PINNED, 0, CU_MEM_LOCATION_TYPE_DEVICE,
                                    context.device()};
    uint64_t everything = UINT64_MAX;
    driver().cuMemPoolCreate(made, &properties);
    driver().cuMemPoolSetAttribute(*made, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &everything);
  });
}

Handle make_event(const PrimaryContext& context, unsigned flags) {
  return context.make(driver().cuEventDestroy,
                      [&](CUevent* made) { driver().cuEventCreate(made, flags); });
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(std::shared_ptr<Card> card) : card_(std::move(card)) {}
  // What is queued may still use the pinned memory.
  ~CudaDevice() override {
    context_.clean_up([&] { wait(); });
  }

  [[nodiscard]] std::unique_ptr<Device> another_queue() const override {
    return std::make_unique<CudaDevice>(card_);
  }

  std::byte* allocate(int64_t bytes) override {
    CUdeviceptr address = 0;
    context_.enter([&] { cu_.cuMemAlloc(&address, bytes); });
    return reinterpret_cast<std::byte*>(address);
  }

  void release(std::byte* memory) noexcept override {
    // Queued kernels may still be using it.
    context_.clean_up([&] { wait(); });
    context_.clean_up([&] { cu_.cuMemFree(address_of(memory)); });
  }

  std::shared_ptr<std::byte> allocate_for_caller(int64_t bytes) override {
    if (!pool_) pool_ = make_pool(context_);
    CUdeviceptr address = 0;
    context_.enter([&] {
      cu_.cuMemAllocFromPoolAsync(&address, std::max<int64_t>(bytes, 1), pool_.get(), stream_);
    });
    return {reinterpret_cast<std::byte*>(address),
            [context = card_->context, stream = stream_,
             kept = std::pair(pool_, own_stream_)](std::byte* memory) {
              context->clean_up([&] { driver().cuMemFreeAsync(address_of(memory), stream); });
            }};
  }

  void transfer(Direction direction, std::byte* to, const std::byte* from,
                const Rows& rows) override {
    if (rows.total() == 0) return;
    if (direction == Direction::Within) return queue_copy(to, from, rows);
    if (rows.total() > most_pinned_bytes) return transfer_in_halves(direction, to, from, rows);
    std::byte* pinned = take_pinned(rows.total());
    const Rows packing{rows.bytes, rows.count, rows.bytes, rows.from_pitch};
    const Rows unpacking{rows.bytes, rows.count, rows.to_pitch, rows.bytes};
    if (direction == Direction::ToDevice) {
      copy_rows(pinned, from, packing);
      queue_copy(to, pinned, unpacking);
    } else {
      queue_copy(pinned, from, packing);
      arrivals_.emplace_back([=] { copy_rows(to, pinned, unpacking); });
    }
  }

  void fill(std::byte* to, int64_t bytes, std::byte value) override {
    if (bytes == 0) return;
    context_.enter([&] {
      cu_.cuMemsetD8Async(address_of(to), std::to_integer<unsigned char>(value), bytes, stream_);
    });
  }

  void launch(const Routine& routine, const Launch& launch) override {
    KernelNode kernel = card_->kernels.node_for(routine, launch);
    if (recording_ != nullptr) return recording_->kernels.push_back(std::move(kernel));
    context_.enter([&] {
      cu_.cuLaunchKernel(kernel.function, kernel.blocks, 1, 1, kernel.threads, 1, 1,
                         kernel.shared_bytes, stream_, kernel.parameters().data(), nullptr);
    });
  }

  TensorMap map_of(const BoxSource& source) override {
    TensorMap map{};
    context_.enter([&] { map = encode_tensor_map(source); });
    return map;
  }

  void with_stream(const std::function<void(void*)>& work) override {
    if (recording_ != nullptr) {
      recording_->calls_library = true;
    } else {
      context_.enter([&] { work(stream_); });
    }
  }

  void on_stream(void* stream, const Work& work) override {
    const auto hand_back = [&](void*) {
      context_.clean_up([&] { cu_.cuEventRecord(done_.get(), stream_); });
      stream_ = own_stream_.get();
    };
    if (stream != nullptr) stream_ = stream;
    const std::unique_ptr<void, decltype(hand_back)> borrowed(this, hand_back);
    last_stream_ = stream_;
    context_.enter([&] { cu_.cuStreamWaitEvent(stream_, done_.get(), 0); });
    work();
  }

  [[nodiscard]] Lender lender() const override {
    return [context = card_->context, done = done_, owner = last_stream_,
            kept = own_stream_](void* borrower) -> Handle {
      if (borrower == owner) return nullptr;
      context->enter([&] { driver().cuStreamWaitEvent(borrower, done.get(), 0); });
      return {borrower, [context, owner, kept,
                         returned = make_event(*context, CU_EVENT_DISABLE_TIMING)](void* stream) {
                context->clean_up([&] {
                  driver().cuEventRecord(returned.get(), stream);
                  driver().cuStreamWaitEvent(owner, returned.get(), 0);
                });
              }};
    };
  }

  void finish() override {
    const std::vector<Work> arrived = std::exchange(arrivals_, {});
    context_.enter([&] { wait(); });
    for (const Work& unpack : arrived) unpack();
    pinned_used_ = 0;
  }

  void unload() override {
    finish();
    card_->kernels.clear();
  }

  std::unique_ptr<Replay> make_replay() override { return std::make_unique<GraphReplay>(*this); }

  double time(const Work& work) override {
    float milliseconds = 0;
    context_.enter([&] {
      cu_.cuEventRecord(start_.get(), stream_);
      work();
      cu_.cuEventRecord(end_.get(), stream_);
      cu_.cuStreamSynchronize(stream_);
      cu_.cuEventElapsedTime(&milliseconds, start_.get(), end_.get());
    });
    return milliseconds / 1e3;
  }

  [[nodiscard]] int64_t cache_bytes() const override {
    return attribute_of(context_.device(), CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  }

 private:
  static constexpr int64_t most_pinned_bytes = int64_t{64} << 20;

  struct Recording {
    std::vector<KernelNode> kernels;
    bool calls_library = false;
  };

  /// Only a capture could tell what a library queues, so work that calls one is simply done again.
  class GraphReplay final : public Replay {
   public:
    explicit GraphReplay(CudaDevice& device) : device_(device), graph_(device.context_) {}

    void record(Work work) override {
      Recording recording = device_.recording_of(work);
      repeated_ = recording.calls_library ? std::move(work) : nullptr;
      if (!repeated_) graph_.assign(std::move(recording.kernels));
    }
    void queue() override { repeated_ ? repeated_() : graph_.launch(device_.stream_); }

   private:
    CudaDevice& device_;
    KernelGraph graph_;
    Work repeated_;
  };

  Recording recording_of(const Work& work) {
    Recording recording;
    const auto stop = [&](Recording*) { recording_ = nullptr; };
    const std::unique_ptr<Recording, decltype(stop)> under_way(recording_ = &recording, stop);
    work();
    return recording;
  }

  void wait() const {
    cu_.cuEventSynchronize(done_.get());
    cu_.cuStreamSynchronize(stream_);
  }

  /// Between the device's memory and its own or pinned memory. The driver's copy in two dimensions
  /// may refuse a pitch that it did not choose.
  void queue_copy(std::byte* to, const std::byte* from, const Rows& rows) {
    const auto count = static_cast<size_t>(rows.count);
    const auto side = [&](const std::byte* start, size_t pitch) {
      return CUDA_MEMCPY3D::Side{.type = CU_MEMORYTYPE_UNIFIED,
                                 .device = address_of(start),
                                 .pitch = pitch,
                                 .height = count};
    };
    const CUDA_MEMCPY3D copy{side(from, rows.from_pitch), side(to, rows.to_pitch),
                             static_cast<size_t>(rows.bytes), count, 1};
    context_.enter([&] {
      if (rows.count > 1) return cu_.cuMemcpy3DAsync(&copy, stream_);
      cu_.cuMemcpyAsync(address_of(to), address_of(from), rows.bytes, stream_);
    });
  }

  void transfer_in_halves(Direction direction, std::byte* to, const std::byte* from, Rows rows) {
    const bool by_rows = rows.count > 1;
    int64_t& length = by_rows ? rows.count : rows.bytes;
    const int64_t whole = length;
    const int64_t half = length /= 2;
    transfer(direction, to, from, rows);
    length = whole - half;
    transfer(direction, to + half * (by_rows ? rows.to_pitch : 1),
             from + half * (by_rows ? rows.from_pitch : 1), rows);
  }

  /// It stays in use until the queue has finished.
  std::byte* take_pinned(int64_t bytes) {
    const int64_t wanted = pinned_used_ + round_up(bytes, 256);
    if (wanted > pinned_bytes_) finish();
    if (wanted > pinned_bytes_ && pinned_bytes_ < most_pinned_bytes) {
      const auto room = std::min<int64_t>(std::bit_ceil<uint64_t>(wanted), most_pinned_bytes);
      pinned_ =
          context_.make(cu_.cuMemFreeHost, [&](void** made) { cu_.cuMemHostAlloc(made, room, 0); });
      pinned_bytes_ = room;
    }
    return static_cast<std::byte*>(pinned_.get()) +
           std::exchange(pinned_used_, pinned_used_ + round_up(bytes, 256));
  }

  const Driver& cu_ = driver();
  std::shared_ptr<Card> card_;
  const PrimaryContext& context_ = *card_->context;
  /// It keeps in order with CUDA's default stream, on which a caller may have made its inputs.
  Handle own_stream_ =
      context_.make(cu_.cuStreamDestroy, [&](CUstream* made) { cu_.cuStreamCreate(made, 0); });
  CUstream stream_ = own_stream_.get();
  CUstream last_stream_ = stream_;
  Handle start_ = make_event(context_, 0), end_ = make_event(context_, 0);
  Handle done_ = make_event(context_, CU_EVENT_DISABLE_TIMING);
  Handle pool_;

  Handle pinned_;
  int64_t pinned_bytes_ = 0, pinned_used_ = 0;
  std::vector<Work> arrivals_;  // what to move on from there, once the queue has finished
  Recording* recording_ = nullptr;
};

}  // namespace
}  // namespace hone::cuda

namespace hone {

DeviceInfo describe_cuda_device(int index) {
  using namespace cuda;
  const CUdevice device = cuda::find_device(index);
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), name.size() - 1, device);
  return {name.data(),
          10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          driver_version()};
}

std::unique_ptr<Device> open_cuda_device(int index) {
  return std::make_unique<cuda::CudaDevice>(std::make_shared<cuda::Card>(cuda::find_device(index)));
}

}  // namespace hone
