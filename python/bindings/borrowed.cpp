#include "borrowed.h"

#include <nanobind/ndarray.h>

#include <bit>

#include "formats/parts.h"
#include "support/error.h"

namespace swell::python {

/// DLPack 1.3's DLPackExchangeAPI, which a tensor's type offers so that a call makes no Python object.
struct Borrowed::Exchange {
  std::uint32_t major_version, minor_version;
  void *previous, *allocate, *export_owned, *import_owned;
  int (*borrow)(void* object, nb::dlpack::dltensor* tensor);
  int (*current_stream)(int device_type, std::int32_t device_number, void** stream);
};

namespace {

using Code = nb::dlpack::dtype_code;

constexpr int kHost = nb::device::cpu::value, kCuda = nb::device::cuda::value,
              kRocm = nb::device::rocm::value;

/// DLPack 1's DLManagedTensorVersioned.
struct Versioned {
  enum Flag : std::uint8_t { read_only = 1, copied = 2, padded = 4 };

  std::uint32_t major_version, minor_version;
  void *manager, *deleter;
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

struct Element {
  Code code;
  int bits, lanes;
  Scalar type;
};

/// Pairs of FP4 codes count as bytes, as they do in files.
constexpr auto kElements = std::to_array<Element>({{Code::Bfloat, 16, 1, bf16},
                                                   {Code::UInt, 8, 1, u8},
                                                   {Code::Int, 32, 1, i32},
                                                   {Code::Float, 32, 1, f32},
                                                   {Code::Float, 16, 1, f16},
                                                   {Code::Float, 64, 1, Scalar::f64},
                                                   {Code::Int, 8, 1, Scalar::i8},
                                                   {Code::Int, 16, 1, Scalar::i16},
                                                   {Code::Int, 64, 1, i64},
                                                   {Code::UInt, 16, 1, u16},
                                                   {Code::UInt, 32, 1, u32},
                                                   {Code::UInt, 64, 1, Scalar::u64},
                                                   {Code::Bool, 8, 1, Scalar::boolean},
                                                   {Code::Float8_E4M3FN, 8, 1, Scalar::e4m3},
                                                   {Code::Float8_E4M3FNUZ, 8, 1, Scalar::e4m3fnuz},
                                                   {Code::Float8_E5M2, 8, 1, Scalar::e5m2},
                                                   {Code::Float8_E8M0FNU, 8, 1, Scalar::e8m0},
                                                   {Code::Float4_E2M1FN, 4, 2, u8}});

Scalar scalar_of(const nb::dlpack::dtype& given, std::string_view name) {
  for (const auto& [code, bits, lanes, type] : kElements) {
    if (given.code == static_cast<int>(code) && given.bits == bits && given.lanes == lanes) return type;
  }
  fail("'{}' has elements that Swell does not know (DLPack's type {}, of {} bits); convert it", name,
       given.code, given.bits);
}

std::string place_name(int type, int number) {
  return type == kHost ? "cpu" : fmt::format("{}:{}", type == kCuda ? "cuda" : "hip", number);
}

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// The parts of a matrix may come as integers of their size, which `Module.to` leaves alone.
void restore_types(const Packing& packing, std::vector<ArrayView>& parts) {
  const bool in_words = is_sm90_layout(packing.layout);
  for (ArrayView& part : parts) {
    const Scalar data = in_words ? u32 : storage_type(packing.format);
    const Scalar type = &part == parts.data() ? data : is_mx(packing.format) && !in_words ? u8 : f32;
    if ((!is_float(part.type) || part.type == Scalar::e8m0) && byte_size(part.type) == byte_size(type))
      part.type = type;
  }
}

}  // namespace

const Device& device_named(const std::string& name) {
  // Never destroyed: a GPU's driver may be gone before static objects are.
  static auto& devices = *new std::map<std::string, Device>;
  const auto found = devices.find(name);
  return (found != devices.end() ? found : devices.emplace(name, Device::open(name)).first)->second;
}

TensorView Borrowed::tensor(nb::handle value, std::string_view name, Use use) {
  if (nb::isinstance<nb::tuple>(value) && nb::len(value) == 3 && nb::isinstance<nb::tuple>(value[2])) {
    const auto operand = nb::borrow<nb::tuple>(value);
    if (use == Use::written) fail("'{}' is an output, and so must be a plain array", name);
    TensorView view(nb::cast<Shape>(operand[1]), {});
    view.parts.reserve(2);
    for (const nb::handle part : nb::borrow<nb::tuple>(operand[2])) view.parts.push_back(array(part, name));
    if (!operand[0].is_none()) restore_types(view.packing.emplace(packing_of(operand[0])), view.parts);
    return view;
  }
  static const nb::handle kOperand = interned("_operand"), kDlpack = interned("__dlpack__");
  if (!nb::hasattr(value.type(), kDlpack) && nb::hasattr(value, kOperand))
    return tensor(nb::getattr(value, kOperand), name, use);
  TensorView view(Shape(), {});
  view.shape = view.parts.emplace_back(array(value, name, use)).shape;
  return view;
}

ArrayView Borrowed::array(nb::handle value, std::string_view name, Use use) {
  ArrayView view = described(value, name, use);
  // DLPack has no word for a view that PyTorch negates lazily. Such views are parts of complex numbers, and
  // so none of their elements are neighbours. Asking about the others would slow every call.
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] > 1 && (view.strides.empty() || view.strides[axis] == 1)) return view;
  }
  static const nb::handle kIsNegated = interned("is_neg");
  if (nb::hasattr(value.type(), kIsNegated) && value.attr(kIsNegated)().is(Py_True))
    fail("'{}' is a view whose memory holds its negative; pass its resolve_neg()", name);
  return view;
}

ArrayView Borrowed::described(nb::handle value, std::string_view name, Use use) {
  static const nb::handle kExchange = interned("__dlpack_c_exchange_api__");
  const nb::object capsule = nb::getattr(value.type(), kExchange, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return from_python(value, name, use);
  const auto* exchange =
      static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (exchange->major_version != 1 || exchange->borrow == nullptr) return from_python(value, name, use);
  nb::dlpack::dltensor tensor;
  if (exchange->borrow(value.ptr(), &tensor) != 0) {
    const std::string reason = nb::str(nb::python_error().value()).c_str();
    fail("'{}' cannot be passed to a kernel: {}", name, reason.substr(0, reason.find('\n')));
  }
  if (exchange_ == nullptr) exchange_ = exchange;
  if (exchange != exchange_) guests_.push_back(nb::borrow(value));
  return from_dlpack(&tensor, name);
}

ArrayView Borrowed::from_dlpack(const void* tensor, std::string_view name) {
  const auto& [data, device, rank, type, shape, strides, offset] =
      *static_cast<const nb::dlpack::dltensor*>(tensor);
  note_place(device.device_type, device.device_id, name);
  return {static_cast<std::byte*>(data) + offset, scalar_of(type, name), Shape(shape, shape + rank),
          strides == nullptr ? Shape() : Shape(strides, strides + rank)};
}

ArrayView Borrowed::from_python(nb::handle value, std::string_view name, Use use) {
  const nb::object description = nb::module_::import_("swell._arrays")
                                     .attr("describe")(nb::make_tuple(value), name, use == Use::written);
  if (!nb::isinstance<nb::tuple>(description)) {
    guests_.push_back(nb::borrow(value));
    return from_capsule(capsules_.emplace_back(description), name, use);
  }
  note_place(nb::cast<int>(description[4]), nb::cast<int>(description[5]), name);
  described_stream_.handle = std::bit_cast<void*>(nb::cast<std::uintptr_t>(description[6]));
  return {std::bit_cast<void*>(nb::cast<std::uintptr_t>(description[0])),
          parse_scalar(nb::cast<std::string_view>(description[1])), nb::cast<Shape>(description[2]),
          nb::cast<Shape>(description[3])};
}

ArrayView Borrowed::from_capsule(nb::handle capsule, std::string_view name, Use use) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return from_dlpack(PyCapsule_GetPointer(capsule.ptr(), "dltensor"), name);
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0)
    fail("the __dlpack__ of '{}' gave no capsule of DLPack's, or one that has been used", name);
  const auto& given =
      *static_cast<const Versioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (given.major_version != 1)
    fail("'{}' comes in version {} of DLPack, and Swell reads version 1; update Swell", name,
         given.major_version);
  if (use == Use::written && (given.flags & Versioned::read_only) != 0)
    fail("'{}' is read-only, but the kernel writes it; pass a copy", name);
  // Results would be lost in it, and it would be freed while a GPU still reads it.
  if ((given.flags & Versioned::copied) != 0)
    fail("the library of '{}' lends only a copy of it; pass an array that it can share", name);
  if ((given.flags & Versioned::padded) != 0 && given.tensor.dtype.bits < 8)
    fail("'{}' has a byte for each element of {} bits; pack two into each", name, given.tensor.dtype.bits);
  return from_dlpack(&given.tensor, name);
}

void Borrowed::note_place(int type, int number, std::string_view name) {
  if (type == nb::device::cuda_managed::value) type = kCuda;
  if (type == nb::device::cuda_host::value || type == nb::device::rocm_host::value) type = kHost;
  if (type != kHost && type != kCuda && type != kRocm)
    fail("'{}' is neither on the host nor on an NVIDIA or AMD GPU (DLPack's device {}); move it", name, type);
  if (type == kHost) number = 0;
  if (device_type_ == 0) {
    device_type_ = type;
    device_number_ = number;
    first_name_ = name;
  } else if (type != device_type_ || number != device_number_) {
    fail("'{}' is on {}, but '{}' is on {}; move them to one device", name, place_name(type, number),
         first_name_, place_name(device_type_, device_number_));
  }
}

bool Borrowed::on_host() const { return device_type_ != kCuda && device_type_ != kRocm; }

const Device& Borrowed::device(nb::handle choice) const {
  const bool is_named = choice.is_valid() && !choice.is_none();
  if (on_host()) return device_named(is_named ? nb::str(choice).c_str() : "cpu");
  const char* family = device_type_ == kCuda ? "cuda" : "hip";
  if (is_named) {
    const std::string named = nb::str(choice).c_str(), own = place_name(device_type_, device_number_);
    if (named != "auto" && named != family && named != own) {
      fail("'{}' is on {}, but the device is given as {}; move it, or leave the device out", first_name_, own,
           named);
    }
  }
  return device_named(device_number_ == 0 ? family : place_name(device_type_, device_number_));
}

bool Borrowed::lie_on(const Device& device) const {
  return !on_host() || device.name() == "cpu" || device.name().starts_with("sim:");
}

Stream Borrowed::stream(nb::handle choice) const {
  Stream current = described_stream_;
  if (choice.is_valid() && !choice.is_none()) {
    std::uintptr_t handle = 0;
    if (!nb::try_cast(choice, handle)) throw nb::type_error("'stream' must be a stream's handle, as an int");
    current.handle = std::bit_cast<void*>(handle);
  } else if (!on_host() && exchange_ != nullptr &&
             exchange_->current_stream(device_type_, device_number_, &current.handle) != 0) {
    throw nb::python_error();
  }
  // Which stream it is shows only once all the arrays have been seen, so each guest is asked again.
  for (std::size_t i = 0; !on_host() && i < guests_.size(); ++i) {
    nb::module_::import_("swell._arrays")
        .attr("order_before")(guests_[i], std::bit_cast<std::uintptr_t>(current.handle), device_type_);
  }
  return current;
}

}  // namespace swell::python
