// cuBLASLt, as PyTorch's `_scaled_mm` calls it: the heuristic's first algorithm.
#include <array>

#include "cublas.h"
#include "cublas_library.h"
#include "support/sizes.h"

namespace swell::cli {
namespace {

// Of cublasLt.h.
constexpr int kTransposeA = 3, kScalesOfA = 17, kScalesOfB = 18, kFastSums = 25, kScaleModeOfA = 31,
              kScaleModeOfB = 32;
constexpr int kMostWorkspace = 1;

struct Algorithm {
  std::array<std::uint64_t, 8> code;
  std::size_t workspace_bytes;
  std::array<int, 6> rest;
};

using Handle = std::shared_ptr<void>;
using Matmul = int(void* handle, void* operation, const void* alpha, const void* a, void* a_layout,
                   const void* b, void* b_layout, const void* beta, const void* c, void* c_layout, void* d,
                   void* d_layout, const void* algorithm, void* workspace, std::size_t workspace_bytes,
                   void* stream);
using SetAttribute = int(void* object, int attribute, const void* value, std::size_t bytes);

int scale_mode(Scaling scaling) {
  return scaling == Scaling::row            ? 3
         : scaling == Scaling::row_block128 ? 4
         : scaling == Scaling::block128     ? 5
                                            : 0;
}

/// An object of the library, from the functions NAME + "Create" and NAME + "Destroy".
template <class... Args>
Handle create(void* library, const std::string& name, Args... args) {
  void* object = nullptr;
  cublas::check(cublas::find<int(void**, Args...)>(library, name + "Create")(&object, args...),
                name + "Create");
  return {object, cublas::find<int(void*)>(library, name + "Destroy")};
}

}  // namespace

Array cublas_scales(const PackedMatrix& matrix) {
  const Scaling scaling = matrix.packing().scaling;
  if (scaling == Scaling::none) return Array::from_doubles(f32, {1}, std::vector{1.0});
  const Array& scales = matrix.part("_scale");
  if (scaling == Scaling::tensor || scaling == Scaling::row) return scales;
  // A vector's scales lie block by block, and those of squares in rows that are padded to four.
  const std::int64_t rows = scales.shape()[0], blocks = scales.shape()[1], pitch = round_up(blocks, 4);
  Array moved(f32, {rows * pitch});
  for (std::int64_t i = 0; i < scales.size(); ++i) {
    const std::int64_t row = i / blocks, block = i % blocks;
    moved.as<float>()[scaling == Scaling::block128 ? row * pitch + block : block * rows + row] =
        scales.as<float>()[i];
  }
  return moved;
}

GemmCall load_cublas_fp8(const Device& device, const TensorView& a, const TensorView& b, Scalar c_type,
                         bool fast) {
  void* library = cublas::open_library("libcublasLt.so");
  if (library == nullptr) return {};
  const auto layout = [&](Scalar type, std::int64_t rows, std::int64_t columns) {
    return create(library, "cublasLtMatrixLayout", cublas::type_code(type), static_cast<std::uint64_t>(rows),
                  static_cast<std::uint64_t>(columns), rows);
  };
  // cuBLAS is column-major, so it computes c^T = b * a^T, and our b is its A.
  const std::int64_t m = a.shape[0], n = b.shape[0], k = a.shape[1];
  const Handle handle = create(library, "cublasLt"), preference = create(library, "cublasLtMatmulPreference");
  const Handle operation = create(library, "cublasLtMatmulDesc", cublas::kSumInF32, cublas::type_code(f32));
  const Handle first = layout(b.parts[0].type, k, n), second = layout(a.parts[0].type, k, m),
               result = layout(c_type, n, m);
  const auto set = [operation, call = cublas::find<SetAttribute>(library, "cublasLtMatmulDescSetAttribute")](
                       int attribute, auto value) {
    return call(operation.get(), attribute, static_cast<const void*>(&value), sizeof value);
  };
  const DeviceTensor workspace = device.allocate(u8, {cublas::kWorkspaceBytes});
  void* const scratch = workspace.view().parts[0].data;
  // The heuristic wants to see scales. Versions before 12.9 know no scale modes.
  const auto set_mode = [&](int attribute, const TensorView& matrix) {
    const int mode = scale_mode(matrix.packing->scaling);
    return mode == 0 ? 0 : set(attribute, mode);
  };
  if (set(kTransposeA, cublas::kTransposed) != 0 || set(kFastSums, static_cast<std::int8_t>(fast)) != 0 ||
      set(kScalesOfA, scratch) != 0 || set(kScalesOfB, scratch) != 0 || set_mode(kScaleModeOfA, b) != 0 ||
      set_mode(kScaleModeOfB, a) != 0) {
    return {};
  }
  cublas::check(
      cublas::find<SetAttribute>(library, "cublasLtMatmulPreferenceSetAttribute")(
          preference.get(), kMostWorkspace, &cublas::kWorkspaceBytes, sizeof cublas::kWorkspaceBytes),
      "cublasLtMatmulPreferenceSetAttribute");
  Algorithm algorithm{};
  int found = 0;
  const int status =
      cublas::find<int(void*, void*, void*, void*, void*, void*, void*, int, Algorithm*, int*)>(
          library, "cublasLtMatmulAlgoGetHeuristic")(handle.get(), operation.get(), first.get(), second.get(),
                                                     result.get(), result.get(), preference.get(), 1,
                                                     &algorithm, &found);
  if (status != 0 || found == 0) return {};

  return [=, matmul = cublas::find<Matmul>(library, "cublasLtMatmul")](
             const DeviceTensor& x, const DeviceTensor& y, const DeviceTensor& c, Stream stream) {
    const float one = 1, zero = 0;
    void* const out = c.view().parts[0].data;
    cublas::check(set(kScalesOfA, y.view().parts[1].data) | set(kScalesOfB, x.view().parts[1].data),
                  "cublasLtMatmulDescSetAttribute");
    cublas::check(
        matmul(handle.get(), operation.get(), &one, y.view().parts[0].data, first.get(),
               x.view().parts[0].data, second.get(), &zero, out, result.get(), out, result.get(),
               &algorithm.code, workspace.view().parts[0].data, cublas::kWorkspaceBytes, stream.handle),
        "cublasLtMatmul");
  };
}

}  // namespace swell::cli
