// Attention by cuDNN's fused kernel, which needs cuDNN 9.13 or later.
#include <cuda_fp16.h>
#include <cudnn.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace {

using f16 = __half;
using f32 = float;
using Four = std::array<int64_t, 4>;

struct Attention {
  int64_t batch, heads, queries, keys, depth, value_depth;
  Four q, k, v, o;
};

void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw cudnnGetErrorString(status);
}
void check(cudaError_t error) {
  if (error != cudaSuccess) throw cudaGetErrorString(error);
}

class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t handle = nullptr;
    check(cudnnBackendCreateDescriptor(type, &handle));
    handle_.reset(handle, cudnnBackendDestroyDescriptor);
  }

  template <class Value>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const std::vector<Value>& values) {
    check(cudnnBackendSetAttribute(get(), name, type, values.size(), values.data()));
    return *this;
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<int64_t>& values) {
    return set(name, CUDNN_TYPE_INT64, values);
  }
  Descriptor& link(cudnnBackendAttributeName_t name, const Descriptor& part) {
    parts_.push_back(part);
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{part.get()});
  }
  Descriptor finish() {
    check(cudnnBackendFinalize(get()));
    return *this;
  }
  cudnnBackendDescriptor_t get() const { return handle_.get(); }

 private:
  std::vector<Descriptor> parts_;
  std::shared_ptr<void> handle_;
};

Descriptor tensor(int64_t id, const Four& shape, Four strides, bool is_scale = false) {
  // An axis that the model lacks comes with a stride of 0, which cuDNN refuses.
  for (int axis = 1; axis >= 0; --axis) {
    if (shape[axis] == 1) strides[axis] = shape[axis + 1] * strides[axis + 1];
  }
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           std::vector{is_scale ? CUDNN_DATA_FLOAT : CUDNN_DATA_HALF})
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, std::vector<char>{is_scale})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {shape.begin(), shape.end()})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {strides.begin(), strides.end()})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .finish();
}

/// Memory that all plans share.
class Room {
 public:
  void* reserve(int64_t bytes) {
    if (bytes >= size_) {
      void* grown = nullptr;
      check(cudaMalloc(&grown, bytes + 1));
      memory_.reset(grown, cudaFree);
      size_ = bytes + 1;
    }
    return memory_.get();
  }

 private:
  std::shared_ptr<void> memory_;
  int64_t size_ = 0;
};

struct Plan {
  Descriptor execution;
  int64_t workspace_bytes;
};

Plan plan_for(cudnnHandle_t library, const Descriptor& engine) {
  const Descriptor execution =
      Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
          .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, std::vector{library})
          .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine)
          .finish();
  int64_t count = 0;
  int64_t bytes = 0;
  check(cudnnBackendGetAttribute(execution.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                 CUDNN_TYPE_INT64, 1, &count, &bytes));
  return {execution, bytes};
}

/// cuDNN writes dense halves, which are then moved to the result.
Plan make_plan(cudnnHandle_t library, const Attention& a) {
  const int64_t per_head = a.queries * a.value_depth;
  const Descriptor operation = Descriptor(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR)
                                   .link(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC,
                                         tensor(1, {a.batch, a.heads, a.queries, a.depth}, a.q))
                                   .link(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC,
                                         tensor(2, {a.batch, a.heads, a.keys, a.depth}, a.k))
                                   .link(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC,
                                         tensor(3, {a.batch, a.heads, a.keys, a.value_depth}, a.v))
                                   .link(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC,
                                         tensor(4, {a.batch, a.heads, a.queries, a.value_depth},
                                                {a.heads * per_head, per_head, a.value_depth, 1}))
                                   .link(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC,
                                         tensor(5, {1, 1, 1, 1}, {1, 1, 1, 1}, true))
                                   .finish();
  const Descriptor graph =
      Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
          .link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
          .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, std::vector{library})
          .finish();
  const Descriptor heuristic =
      Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
          .link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, std::vector{CUDNN_HEUR_MODE_A})
          .finish();
  std::vector<Descriptor> engines;
  std::array<cudnnBackendDescriptor_t, 8> handles{};
  for (auto& handle : handles)
    handle = engines.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
  int64_t count = 0;
  check(cudnnBackendGetAttribute(heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, handles.size(), &count,
                                 handles.data()));
  for (int64_t i = 0; i < count && i < int64_t(engines.size()); ++i) {
    try {
      return plan_for(library, engines[i]);
    } catch (const char*) {  // It was only a suggestion.
    }
  }
  throw "cuDNN has no kernel for this attention";
}

__global__ void move_rows(const f16* from, HONE_OUTPUT* to, int64_t heads, int64_t queries,
                          int64_t depth, int64_t batch_stride, int64_t head_stride,
                          int64_t row_stride) {
  const int64_t row = blockIdx.x;
  to += row / queries / heads * batch_stride + row / queries % heads * head_stride +
        row % queries * row_stride;
  for (int64_t i = threadIdx.x; i < depth; i += blockDim.x) to[i] = from[row * depth + i];
}

void attend(void* const* addresses, const Attention& a, cudaStream_t stream) {
  static const std::shared_ptr<cudnnContext> library = [] {
    cudnnHandle_t handle = nullptr;
    check(cudnnCreate(&handle));
    return std::shared_ptr<cudnnContext>(handle, cudnnDestroy);
  }();
  static std::map<std::vector<int64_t>, Plan> plans;
  const auto* numbers = reinterpret_cast<const int64_t*>(&a);
  const std::vector<int64_t> key(numbers, numbers + sizeof a / sizeof *numbers);
  check(cudnnSetStream(library.get(), stream));
  if (plans.count(key) == 0) plans.emplace(key, make_plan(library.get(), a));
  const Plan& plan = plans.at(key);
  static Room workspace, result;
  void* halves = result.reserve(a.batch * a.heads * a.queries * a.value_depth * sizeof(f16));

  float scale = HONE_FACTOR;
#if HONE_SCALED
  scale = *static_cast<const HONE_SCALE*>(addresses[4]);
#endif
  if (HONE_DIVIDES) scale = 1 / scale;
  const Descriptor operands =
      Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {1, 2, 3, 4, 5})
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
               std::vector<void*>{addresses[0], addresses[1], addresses[2], halves, &scale})
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
               std::vector{workspace.reserve(plan.workspace_bytes)})
          .finish();
  check(cudnnBackendExecute(library.get(), plan.execution.get(), operands.get()));
  move_rows<<<a.batch * a.heads * a.queries, 64, 0, stream>>>(
      static_cast<const f16*>(halves), static_cast<HONE_OUTPUT*>(addresses[3]), a.heads, a.queries,
      a.value_depth, a.o[0], a.o[1], a.o[2]);
  check(cudaGetLastError());
}

}  // namespace

extern "C" const char* hone_call(void* const* addresses, const int64_t* numbers, void* stream) {
  try {
    attend(addresses, *reinterpret_cast<const Attention*>(numbers),
           static_cast<cudaStream_t>(stream));
    return nullptr;
  } catch (const char* reason) {
    return reason;
  }
}
