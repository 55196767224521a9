#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace swell::runtime {

/// The calls that workspaces need. The CUDA driver and HIP give them the same arguments and numbers.
struct StreamApi {
  using Status = int;
  using Handle = void*;

  static constexpr Status kNotReady = 600;
  static constexpr int kNotCapturing = 0, kCaptureInvalidated = 2, kRelaxedCapture = 2;
  static constexpr unsigned kNonBlockingStream = 1, kEventWithoutTiming = 2, kNoDestructorSync = 1,
                            kMoveReference = 1;

  Status (*create_stream)(Handle*, unsigned flags);
  Status (*finish_stream)(Handle);
  Status (*destroy_stream)(Handle);
  Status (*create_event)(Handle*, unsigned flags);
  Status (*record_event)(Handle event, Handle stream);
  Status (*query_event)(Handle);
  Status (*wait_event)(Handle stream, Handle event, unsigned flags);
  Status (*destroy_event)(Handle);
  Status (*capture_info)(Handle stream, int* status, std::uint64_t* id, Handle* graph, void* dependencies,
                         std::size_t* count);
  Status (*exchange_capture_mode)(int*);
  Status (*create_user_object)(Handle*, void* data, void (*destroy)(void*), unsigned references,
                               unsigned flags);
  Status (*retain_user_object)(Handle graph, Handle object, unsigned references, unsigned flags);
  Status (*fill)(void* address, int byte, std::size_t bytes, Handle stream);
  Status (*fill_rows)(void* address, std::size_t pitch, int byte, std::size_t row_bytes, std::size_t rows,
                      Handle stream);

  /// `find` is given each function's name in the CUDA driver and in HIP.
  static StreamApi load(const std::function<void*(const char* cuda, const char* hip)>& find);
};

/// Lets the thread allocate, free and wait while any stream is being captured, until the end of the scope.
/// Otherwise such a call fails, and spoils the capture.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(StreamApi::Status (*exchange_mode)(int*))
      : exchange_(exchange_mode), is_relaxed_(exchange_(&mode_) == 0) {}
  ~RelaxedCapture() {
    if (is_relaxed_) exchange_(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  StreamApi::Status (*exchange_)(int*);
  int mode_ = StreamApi::kRelaxedCapture;
  bool is_relaxed_;
};

}  // namespace swell::runtime
