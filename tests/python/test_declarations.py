"""Swell declares the drivers' functions, numbers and structures itself. Here the vendors' headers check them."""

import importlib.util
import re
import subprocess
from pathlib import Path

import pytest
from common import ROOT

# Arguments agree if they are passed alike: in the same kind of register, and to things of the same size.
PRELUDE = """
#include <type_traits>
template <class T> constexpr int bytes = [] { if constexpr (requires { sizeof(T); }) return sizeof(T); else return 0; }();
template <class A, class B> constexpr bool alike = [] {
  if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    const int a = bytes<std::remove_pointer_t<A>>, b = bytes<std::remove_pointer_t<B>>;
    if (a != 0 && b != 0 && a != b) return false;
  }
  // A byte travels as an int.
  return std::is_scalar_v<B> && std::is_floating_point_v<A> == std::is_floating_point_v<B> &&
         sizeof(A) == (sizeof(B) == 1 ? 4 : sizeof(B));
}();
template <class R, class... A, class S, class... B> constexpr bool same(R (*)(A...), S (*)(B...)) {
  return alike<R, S> && (alike<A, B> && ...);
}
#define SAME(ours, theirs) static_assert(same(decltype(ours)(), decltype(&theirs)()));
#define EQUAL(ours, theirs) static_assert((long)(ours) == (long)(theirs));
using swell::runtime::StreamApi;
"""

CUDA = """
kOutOfMemory CUDA_ERROR_OUT_OF_MEMORY
DeviceAttribute::processors CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
DeviceAttribute::l2_bytes CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
DeviceAttribute::major CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
DeviceAttribute::minor CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
FunctionAttribute::local_bytes CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
FunctionAttribute::registers CU_FUNC_ATTRIBUTE_NUM_REGS
FunctionAttribute::max_dynamic_shared_bytes CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
PointerAttribute::memory_type CU_POINTER_ATTRIBUTE_MEMORY_TYPE
PointerAttribute::device_pointer CU_POINTER_ATTRIBUTE_DEVICE_POINTER
PointerAttribute::device_ordinal CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
JitOption::info_log CU_JIT_INFO_LOG_BUFFER
JitOption::info_log_bytes CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES
JitOption::error_log CU_JIT_ERROR_LOG_BUFFER
JitOption::error_log_bytes CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
JitOption::verbose CU_JIT_LOG_VERBOSE
JitOption::line_info CU_JIT_GENERATE_LINE_INFO
kDeviceMemoryType CU_MEMORYTYPE_DEVICE
kNonBlockingStream CU_STREAM_NON_BLOCKING
kRelaxedCapture CU_STREAM_CAPTURE_MODE_RELAXED
LaunchAttribute::Id::cluster_size CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
LaunchAttribute::Id::dependent_launch CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
sizeof(LaunchAttribute) sizeof(CUlaunchAttribute)
offsetof(LaunchAttribute,value) offsetof(CUlaunchAttribute,value)
offsetof(LaunchConfig,block) offsetof(CUlaunchConfig,blockDimX)
offsetof(LaunchConfig,shared_bytes) offsetof(CUlaunchConfig,sharedMemBytes)
offsetof(LaunchConfig,stream) offsetof(CUlaunchConfig,hStream)
offsetof(LaunchConfig,attributes) offsetof(CUlaunchConfig,attrs)
offsetof(LaunchConfig,attribute_count) offsetof(CUlaunchConfig,numAttrs)
alignof(TensorMap)%alignof(CUtensorMap) 0
StreamApi::kNotReady CUDA_ERROR_NOT_READY
StreamApi::kNotCapturing CU_STREAM_CAPTURE_STATUS_NONE
StreamApi::kCaptureInvalidated CU_STREAM_CAPTURE_STATUS_INVALIDATED
StreamApi::kRelaxedCapture CU_STREAM_CAPTURE_MODE_RELAXED
StreamApi::kNonBlockingStream CU_STREAM_NON_BLOCKING
StreamApi::kEventWithoutTiming CU_EVENT_DISABLE_TIMING
StreamApi::kNoDestructorSync CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
StreamApi::kMoveReference CU_GRAPH_USER_OBJECT_MOVE
"""

HIP = """
kInvalidValue hipErrorInvalidValue
kOutOfMemory hipErrorOutOfMemory
DeviceAttribute::processors hipDeviceAttributeMultiprocessorCount
PointerAttribute::device_pointer HIP_POINTER_ATTRIBUTE_DEVICE_POINTER
CopyKind::to_device hipMemcpyHostToDevice
CopyKind::to_host hipMemcpyDeviceToHost
offsetof(DeviceProperties,name) offsetof(hipDeviceProp_tR0600,name)
offsetof(DeviceProperties,chip) offsetof(hipDeviceProp_tR0600,gcnArchName)
StreamApi::kNotReady hipErrorNotReady
StreamApi::kNotCapturing hipStreamCaptureStatusNone
StreamApi::kCaptureInvalidated hipStreamCaptureStatusInvalidated
StreamApi::kRelaxedCapture hipStreamCaptureModeRelaxed
StreamApi::kNonBlockingStream hipStreamNonBlocking
StreamApi::kEventWithoutTiming hipEventDisableTiming
StreamApi::kNoDestructorSync hipUserObjectNoDestructorSync
StreamApi::kMoveReference hipGraphUserObjectMove
"""


def lookups(file, pattern):
    found = re.findall(pattern, (ROOT / "src/runtime" / file).read_text())
    assert len(found) > 10
    return found


def check(vendor, opening, functions, numbers, tmp_path):
    triton = importlib.util.find_spec("triton")
    if triton is None:
        pytest.skip("the headers come with Triton")
    lines = [opening, PRELUDE, *(f"SAME({ours}, {theirs})" for ours, theirs in functions)]
    lines += [f"EQUAL({', '.join(line.split())})" for line in numbers.strip().splitlines()]
    (tmp_path / "check.cpp").write_text("\n".join(lines))
    headers = Path(triton.origin).parent / "backends" / vendor / "include"
    command = [
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        "-w",
        "-I",
        ROOT / "src",
        "-I",
        headers,
        tmp_path / "check.cpp",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_cuda(tmp_path):
    functions = lookups("cuda_driver.cpp", r'find\(lookup, driver\.(\w+), "(\w+)"')
    functions = [(f"Driver::{ours}", theirs) for ours, theirs in functions]
    functions += [(f"StreamApi::{a}", b) for a, b in lookups("stream_api.cpp", r'api\.(\w+), "(\w+)"')]
    # That macro declares each function under the name that the library exports.
    opening = """#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include "runtime/cuda_driver.h"
using namespace swell::cuda;"""
    check("nvidia", opening, functions, CUDA, tmp_path)


def test_hip(tmp_path):
    functions = lookups("hip_library.cpp", r'find\(handle, library\.(\w+), "(\w+)"')
    functions = [(f"Library::{ours}", theirs) for ours, theirs in functions]
    functions += [(f"StreamApi::{a}", b) for a, b in lookups("stream_api.cpp", r'api\.(\w+), "\w+", "(\w+)"')]
    opening = """#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include "runtime/hip_library.h"
using namespace swell::hip;"""
    check("amd", opening, functions, HIP, tmp_path)
