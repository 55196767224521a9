#include "runtime/stream_api.h"

namespace swell::runtime {

StreamApi StreamApi::load(const std::function<void*(const char* cuda, const char* hip)>& find) {
  StreamApi api{};
  const auto set = [&]<class Function>(Function*& function, const char* cuda, const char* hip) {
    function = reinterpret_cast<Function*>(find(cuda, hip));
  };
  set(api.create_stream, "cuStreamCreate", "hipStreamCreateWithFlags");
  set(api.finish_stream, "cuStreamSynchronize", "hipStreamSynchronize");
  set(api.destroy_stream, "cuStreamDestroy_v2", "hipStreamDestroy");
  set(api.create_event, "cuEventCreate", "hipEventCreateWithFlags");
  set(api.record_event, "cuEventRecord", "hipEventRecord");
  set(api.query_event, "cuEventQuery", "hipEventQuery");
  set(api.wait_event, "cuStreamWaitEvent", "hipStreamWaitEvent");
  set(api.destroy_event, "cuEventDestroy_v2", "hipEventDestroy");
  set(api.capture_info, "cuStreamGetCaptureInfo_v2", "hipStreamGetCaptureInfo_v2");
  set(api.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode", "hipThreadExchangeStreamCaptureMode");
  set(api.create_user_object, "cuUserObjectCreate", "hipUserObjectCreate");
  set(api.retain_user_object, "cuGraphRetainUserObject", "hipGraphRetainUserObject");
  set(api.fill, "cuMemsetD8Async", "hipMemsetAsync");
  set(api.fill_rows, "cuMemsetD2D8Async", "hipMemset2DAsync");
  return api;
}

}  // namespace swell::runtime
