#include "cublas.h"

#include <cstdlib>

#include "cublas_library.h"

namespace swell::cli {
namespace {

constexpr int kDefaultAlgorithm = -1;

using GemmEx = int(void* handle, int a_operation, int b_operation, int m, int n, int k, const void* alpha,
                   const void* a, int a_type, int a_pitch, const void* b, int b_type, int b_pitch,
                   const void* beta, void* c, int c_type, int c_pitch, int sum_type, int algorithm);

}  // namespace

void* cublas::open_library(const std::string& name) {
  std::vector<std::string> folders = {""};
  if (const char* home = std::getenv("CUDA_HOME")) folders.push_back(std::string(home) + "/lib64/");
  folders.emplace_back("/usr/local/cuda/lib64/");
  for (const std::string& folder : folders) {
    for (const int version : {13, 12}) {
      const std::string path = fmt::format("{}{}.{}", folder, name, version);
      if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  return nullptr;
}

void cublas::check(int status, std::string_view function) {
  if (status != 0) fault_at({}, "{} failed with the cuBLAS status {}", function, status);
}

int cublas::type_code(Scalar type) {
  switch (type) {
    case f32: return 0;
    case f16: return 2;
    case bf16: return 14;
    case Scalar::e4m3: return 28;
    case Scalar::e5m2: return 29;
    default: internal_error("cuBLAS has no such type");
  }
}

GemmCall load_cublas(const Device& device) {
  using namespace cublas;
  void* library = open_library("libcublas.so");
  if (library == nullptr) return {};
  auto* const destroy = find<int(void*)>(library, "cublasDestroy_v2");
  auto* const set_stream = find<int(void*, void*)>(library, "cublasSetStream_v2");
  auto* const set_workspace = find<int(void*, void*, std::size_t)>(library, "cublasSetWorkspace_v2");
  auto* const gemm = find<GemmEx>(library, "cublasGemmEx");
  void* created = nullptr;
  check(find<int(void**)>(library, "cublasCreate_v2")(&created), "cublasCreate");
  const std::shared_ptr<void> handle(created, destroy);
  const DeviceTensor workspace = device.allocate(u8, {kWorkspaceBytes});

  return [=](const DeviceTensor& a_tensor, const DeviceTensor& b_tensor, const DeviceTensor& c_tensor,
             Stream stream) {
    const ArrayView& a = a_tensor.view().parts[0];
    const ArrayView& b = b_tensor.view().parts[0];
    const ArrayView& c = c_tensor.view().parts[0];
    const int m = static_cast<int>(a.shape[0]);
    const int n = static_cast<int>(b.shape[0]);
    const int k = static_cast<int>(a.shape[1]);
    const float one = 1;
    const float zero = 0;
    // Setting the stream drops the workspace.
    check(set_stream(handle.get(), stream.handle), "cublasSetStream");
    check(set_workspace(handle.get(), workspace.view().parts[0].data, kWorkspaceBytes), "cublasSetWorkspace");
    // cuBLAS is column-major, so it sees every matrix transposed, and computes c^T = b * a^T.
    check(gemm(handle.get(), kTransposed, kAsItIs, n, m, k, &one, b.data, type_code(b.type), k, a.data,
               type_code(a.type), k, &zero, c.data, type_code(c.type), n, kSumInF32, kDefaultAlgorithm),
          "cublasGemmEx");
  };
}

}  // namespace swell::cli
