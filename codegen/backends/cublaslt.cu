// Matrix products, with their bias and ReLU, by cuBLASLt. Its matrices are column-major, so it is
// asked for the transpose: c' = b' * a'.
#include <cublasLt.h>

#include <cstdint>
#include <memory>
#include <type_traits>

namespace {

constexpr cudaDataType f16 = CUDA_R_16F;
constexpr cudaDataType f32 = CUDA_R_32F;

struct Strides {
  int64_t batch, rows, columns;
};

struct Product {
  int64_t batch, m, n, k;
  Strides a, b, c;
};

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw status;
}

template <class Handle, class Create, class... Arguments>
auto make(cublasStatus_t (*destroy)(Handle), Create create, Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...));
  return std::shared_ptr<std::remove_pointer_t<Handle>>(handle, destroy);
}

auto describe(cudaDataType type, int32_t batch, int64_t rows, int64_t columns,
              const Strides& strides, bool row_major) {
  auto layout = make(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayoutCreate, type,
                     row_major ? columns : rows, row_major ? rows : columns,
                     row_major ? strides.rows : strides.columns);
  const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
    check(cublasLtMatrixLayoutSetAttribute(layout.get(), name, &value, sizeof value));
  };
  set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
  set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, strides.batch);
  return layout;
}

void multiply(void* const* addresses, const Product& p, cudaStream_t stream) {
  static const auto library = make(cublasLtDestroy, cublasLtCreate);
  const auto operation =
      make(cublasLtMatmulDescDestroy, cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32F, f32);
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    check(cublasLtMatmulDescSetAttribute(operation.get(), name, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, HONE_B_ROW_MAJOR ? CUBLAS_OP_N : CUBLAS_OP_T);
  set(CUBLASLT_MATMUL_DESC_TRANSB, HONE_A_ROW_MAJOR ? CUBLAS_OP_N : CUBLAS_OP_T);
  if (HONE_BIAS) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE,
        HONE_RELU ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, addresses[3]);
  } else if (HONE_RELU) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU);
  }
  const auto a = describe(HONE_INPUT, p.batch, p.m, p.k, p.a, HONE_A_ROW_MAJOR);
  const auto b = describe(HONE_INPUT, p.batch, p.k, p.n, p.b, HONE_B_ROW_MAJOR);
  const auto c = describe(HONE_OUTPUT, p.batch, p.m, p.n, p.c, true);

  constexpr uint64_t workspace_bytes = 16 << 20;
  static const std::shared_ptr<void> workspace = [] {
    void* memory = nullptr;
    if (cudaMalloc(&memory, workspace_bytes) != cudaSuccess) throw CUBLAS_STATUS_ALLOC_FAILED;
    return std::shared_ptr<void>(memory, cudaFree);
  }();
  const auto limits = make(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreferenceCreate);
  const auto limit = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(limits.get(), name, &value, sizeof value));
  };
  limit(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  for (const auto name :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    limit(name, uint32_t{HONE_ALIGNMENT});
  }
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  check(cublasLtMatmulAlgoGetHeuristic(library.get(), operation.get(), b.get(), a.get(), c.get(),
                                       c.get(), limits.get(), 1, &best, &found));
  if (found == 0) throw CUBLAS_STATUS_NOT_SUPPORTED;

  const float one = 1;
  const float zero = 0;
  check(cublasLtMatmul(library.get(), operation.get(), &one, addresses[1], b.get(), addresses[0],
                       a.get(), &zero, addresses[2], c.get(), addresses[2], c.get(), &best.algo,
                       workspace.get(), workspace_bytes, stream));
}

}  // namespace

extern "C" const char* hone_call(void* const* addresses, const int64_t* numbers, void* stream) {
  try {
    multiply(addresses, *reinterpret_cast<const Product*>(numbers),
             static_cast<cudaStream_t>(stream));
    return nullptr;
  } catch (cublasStatus_t status) {
    return cublasLtGetStatusString(status);
  }
}
