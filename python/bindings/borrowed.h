#pragma once

#include <map>

#include "bindings.h"

namespace swell::python {

/// The device of this name, opened once for the whole process.
const Device& device_named(const std::string& name);

/// Views of the arrays of one call, which all lie in one memory. Nothing is copied.
class Borrowed {
 public:
  enum class Use : std::uint8_t { read, written };

  /// `value` is an array; or a tuple of a packing or None, a shape and arrays; or has one as `_operand`.
  /// Errors call it `name`, which must outlive this object.
  TensorView tensor(nb::handle value, std::string_view name, Use use = Use::read);
  ArrayView array(nb::handle value, std::string_view name, Use use = Use::read);

  bool on_host() const;
  /// The arrays' GPU. For arrays on the host it is the device that `choice` names, by default `cpu`.
  const Device& device(nb::handle choice) const;
  /// Whether `device` works on the arrays where they are, and not on copies.
  bool lie_on(const Device& device) const;
  /// `choice` as a number, or else the current stream of the arrays' library. The other libraries order their
  /// work before it.
  Stream stream(nb::handle choice) const;

 private:
  struct Exchange;

  ArrayView described(nb::handle value, std::string_view name, Use use);
  ArrayView from_dlpack(const void* tensor, std::string_view name);
  ArrayView from_python(nb::handle value, std::string_view name, Use use);
  ArrayView from_capsule(nb::handle capsule, std::string_view name, Use use);
  void note_place(int type, int number, std::string_view name);

  /// As DLPack numbers them; the type is 0 before the first array.
  int device_type_ = 0, device_number_ = 0;
  std::string_view first_name_;
  const Exchange* exchange_ = nullptr;
  Stream described_stream_;
  /// Each keeps its tensor, and frees it.
  std::vector<nb::object> capsules_;
  /// The arrays whose libraries have no say in the stream.
  std::vector<nb::object> guests_;
};

/// One T for each device that has asked for it. The GIL guards it.
template <class T>
class PerDevice {
 public:
  template <class... Rest>
  const T& get(const Device& device, const Rest&... rest) {
    const auto found = made_.find(&device);
    return (found != made_.end() ? found : made_.try_emplace(&device, device, rest...).first)->second;
  }

 private:
  std::map<const Device*, T> made_;
};

}  // namespace swell::python
