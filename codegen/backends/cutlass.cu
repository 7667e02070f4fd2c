// Matrix products, with their bias and ReLU, by CUTLASS.
#include <cutlass/epilogue/thread/linear_combination_relu.h>
#include <cutlass/gemm/device/gemm_universal.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <type_traits>

namespace {

using f16 = cutlass::half_t;
using f32 = float;
using Input = HONE_INPUT;
using Output = HONE_OUTPUT;

struct Strides {
  int64_t batch, rows, columns;
};

struct Product {
  int64_t batch, m, n, k;
  Strides a, b, c;
};

template <bool RowMajor>
using Layout =
    std::conditional_t<RowMajor, cutlass::layout::RowMajor, cutlass::layout::ColumnMajor>;

// Tensor cores take halves, by whole 16 bytes. Anything else goes to the ordinary units.
constexpr bool on_tensor_cores = std::is_same_v<Input, f16> && HONE_ALIGNMENT == 16;
using Units =
    std::conditional_t<on_tensor_cores, cutlass::arch::OpClassTensorOp, cutlass::arch::OpClassSimt>;
using Generation = std::conditional_t<
    !on_tensor_cores, cutlass::arch::Sm50,
    std::conditional_t<(__CUDA_ARCH_LIST__ >= 800), cutlass::arch::Sm80, cutlass::arch::Sm75>>;
using Tiles =
    cutlass::gemm::device::DefaultGemmConfiguration<Units, Generation, Input, Input, Output, float>;

// The default tiles for tensor cores need more shared memory than some cards have.
using BlockShape = std::conditional_t<on_tensor_cores, cutlass::gemm::GemmShape<128, 128, 32>,
                                      Tiles::ThreadblockShape>;
using WarpShape =
    std::conditional_t<on_tensor_cores, cutlass::gemm::GemmShape<64, 64, 32>, Tiles::WarpShape>;

constexpr int lanes = Tiles::EpilogueOutputOp::kCount;
using Epilogue = std::conditional_t<
    HONE_RELU, cutlass::epilogue::thread::LinearCombinationRelu<Output, lanes, float, float>,
    cutlass::epilogue::thread::LinearCombination<Output, lanes, float, float>>;
using Gemm = cutlass::gemm::device::GemmUniversal<
    Input, Layout<HONE_A_ROW_MAJOR>, Input, Layout<HONE_B_ROW_MAJOR>, Output, Layout<true>, float,
    Units, Generation, BlockShape, WarpShape, Tiles::InstructionShape, Epilogue>;

}  // namespace

extern "C" const char* hone_call(void* const* addresses, const int64_t* numbers, void* stream) {
  constexpr int64_t most_batches = 65535;
  const Product& p = *reinterpret_cast<const Product*>(numbers);
  if ((p.m | p.n | p.k) > INT_MAX) return "too large for CUTLASS";
  for (int64_t first = 0; first < p.batch; first += most_batches) {
    Output* c = static_cast<Output*>(addresses[2]) + first * p.c.batch;
    // The bias is added as a matrix whose rows are all the same.
    const Gemm::Arguments arguments(
        cutlass::gemm::GemmUniversalMode::kBatched, {int(p.m), int(p.n), int(p.k)},
        int(std::min(most_batches, p.batch - first)), {1.0f, HONE_BIAS ? 1.0f : 0.0f},
        static_cast<const Input*>(addresses[0]) + first * p.a.batch,
        static_cast<const Input*>(addresses[1]) + first * p.b.batch, HONE_BIAS ? addresses[3] : c,
        c, p.a.batch, p.b.batch, int64_t{0}, p.c.batch, HONE_A_ROW_MAJOR ? p.a.rows : p.a.columns,
        HONE_B_ROW_MAJOR ? p.b.rows : p.b.columns, int64_t{0}, p.c.rows);
    const cutlass::Status status = Gemm()(arguments, nullptr, static_cast<cudaStream_t>(stream));
    if (status != cutlass::Status::kSuccess) return cutlass::cutlassGetStatusString(status);
  }
  return nullptr;
}
