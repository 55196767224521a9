// The entry points and schedules of the kernels that quantize and dequantize.

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>

#include "quantize_kernel.h"
#include "refuse.h"

namespace swell {
namespace {

using kernels::refuse;

constexpr std::int64_t kMxBlock = 32, kFp8Block = 128;

/// The elements that a workgroup of four waves takes at a time.
constexpr std::int64_t kTileElements = 2048;

/// One JitKernel for each key, made when it is first needed.
class Variants {
 public:
  using Key = std::array<std::int64_t, 2>;

  JitKernel get(const Key& key, const std::function<JitKernel()>& make) {
    const std::scoped_lock lock(mutex_);
    const auto found = kernels_.find(key);
    return (found != kernels_.end() ? found : kernels_.emplace(key, make()).first)->second;
  }

 private:
  std::mutex mutex_;
  std::map<Key, JitKernel> kernels_;
};

void check_wide_matrix(std::string_view action, const ArrayView& matrix) {
  if (matrix.shape.size() != 2 || (matrix.type != f16 && matrix.type != bf16 && matrix.type != f32)) {
    refuse("{} a matrix of f16, bf16 or f32, but got {} {}", action, to_string(matrix.type),
           to_string(matrix.shape));
  }
}

/// `count` runs of `length` columns from `first` on, as [rows, count, length].
ArrayView groups_of(const ArrayView& matrix, std::int64_t first, std::int64_t count, std::int64_t length) {
  const Shape strides = matrix.strides.empty() ? Shape{matrix.shape.back(), 1} : matrix.strides;
  return {static_cast<std::byte*>(matrix.data) + first * strides[1] * byte_size(matrix.type),
          matrix.type,
          {matrix.shape[0], count, length},
          {strides[0], length * strides[1], strides[1]}};
}

JitKernel quantizer_for(const Packing& packing, ScaleRule rule, Scalar type, std::int64_t length) {
  const Dim M("M"), G("G"), E("E"), B("B");
  if (is_mx(packing.format)) {
    const std::int64_t bytes = packing.format == Format::mxfp4 ? kMxBlock / 2 : kMxBlock;
    return {kernels::quantize_mx_kernel(type, packing.format, rule),
            Schedule().tile({{M, 1}, {G, kTileElements / kMxBlock}, {B, bytes}}).waves({{G, 4}}),
            {.dynamic = {M}}};
  }
  const Schedule schedule =
      length <= kFp8Block
          ? Schedule().tile({{M, 1}, {G, kTileElements / kFp8Block}, {E, kFp8Block}}).waves({{G, 4}})
          : Schedule().tile({{M, 1}, {G, 1}, {E, 2 * kTileElements}}).waves({{E, 8}});
  return {kernels::quantize_e4m3_kernel(type), schedule, {.dynamic = {M}}};
}

}  // namespace

struct Quantizer::Data {
  Packing packing;
  Launcher launcher;

  void launch(const TensorView& x, const TensorView& data, const TensorView& scales, Stream stream) const {
    launcher.launch(std::array{&x, &data, &scales}, stream);
  }
};

bool Quantizer::supports(const Packing& packing) {
  if (packing.layout != DataLayout::row_major || packing.scale_layout != ScaleLayout::row_major) return false;
  if (is_mx(packing.format)) return packing.scaling == Scaling::none;
  return packing.format == Format::e4m3 &&
         (packing.scaling == Scaling::row || packing.scaling == Scaling::row_block128);
}

Quantizer::Quantizer(const Device& device, const Packing& packing, ScaleRule rule) {
  if (!supports(packing)) {
    refuse(
        "a device quantizes to row-major mxfp4, mxfp8, and e4m3 with row or row_block128 scales, not to {} "
        "in "
        "the {} layout with the scaling {}; quantize on the host",
        to_string(packing.format), to_string(packing.layout), to_string(packing.scaling));
  }
  const auto choose = [=, target = device.target(),
                       variants = std::make_shared<Variants>()](const Arguments& arguments) {
    const ArrayView& x = arguments.at("x").parts[0];
    const auto make = [&] { return quantizer_for(packing, rule, x.type, x.shape[2]); };
    return variants->get({static_cast<int>(x.type), x.shape[2]}, make).variant(target, arguments);
  };
  data_ = std::make_shared<Data>(Data{packing, Launcher(device, {"x", "data", "scales"}, choose)});
}

void Quantizer::launch(const ArrayView& matrix, const TensorView& result, Stream stream) const {
  check_wide_matrix("a device quantizes", matrix);
  const Packing& packing = data_->packing;
  const std::int64_t rows = matrix.shape[0], columns = matrix.shape[1];
  const bool by_row = packing.scaling == Scaling::row;
  const std::int64_t length = by_row ? columns : is_mx(packing.format) ? kMxBlock : kFp8Block;
  const std::int64_t whole = by_row ? 1 : columns / length, rest = columns - whole * length;
  const std::int64_t per_byte = packing.format == Format::mxfp4 ? 2 : 1;
  if (rest != 0 && is_mx(packing.format)) {
    refuse("a row of {} is a multiple of {} numbers, but this matrix is {} x {}; pad its rows with zeros",
           to_string(packing.format), kMxBlock, rows, columns);
  }
  const Shape data_shape = {rows, columns / per_byte};
  const Shape scale_shape = by_row ? Shape{rows} : Shape{rows, whole + (rest != 0 ? 1 : 0)};
  if (result.parts.size() != 2 || result.parts[0].shape != data_shape ||
      result.parts[1].shape != scale_shape || result.parts[0].type != storage_type(packing.format) ||
      result.packing.value_or(packing) != packing) {
    refuse("quantizing a {} x {} matrix to {} needs {} data of shape {} and scales of shape {}", rows,
           columns, to_string(packing.format), to_string(storage_type(packing.format)), to_string(data_shape),
           to_string(scale_shape));
  }
  ArrayView data = result.parts[0], scales = result.parts[1];
  data.type = u8;
  if (by_row) {
    scales.shape.push_back(1);
    if (!scales.strides.empty()) scales.strides.push_back(1);
  }
  const auto start = [&](std::int64_t first, std::int64_t count, std::int64_t each) {
    ArrayView own_scales = groups_of(scales, first, count, 1);
    own_scales.shape.pop_back();
    own_scales.strides.pop_back();
    data_->launch(groups_of(matrix, first * length, count, each),
                  groups_of(data, first * length / per_byte, count, each / per_byte), own_scales, stream);
  };
  if (whole != 0) start(0, whole, length);
  if (rest != 0) start(whole, 1, rest);
}

struct Dequantizer::Data {
  Launcher launcher;
};

Dequantizer::Dequantizer(const Device& device) {
  const auto choose = [target = device.target(),
                       variants = std::make_shared<Variants>()](const Arguments& arguments) {
    const Packing packing = *arguments.at("matrix").packing;
    const Scalar type = arguments.at("result").parts[0].type;
    const auto make = [&] {
      const Dim N("N"), K("K");
      return JitKernel(kernels::dequantize_kernel(packing, type),
                       Schedule().tile({{N, 16}, {K, 256}}).waves({{N, 4}}), {.dynamic = {N}});
    };
    return variants->get({static_cast<int>(type), std::bit_cast<std::uint32_t>(packing)}, make)
        .variant(target, arguments);
  };
  data_ = std::make_shared<Data>(Data{Launcher(device, {"matrix", "result"}, choose)});
}

void Dequantizer::launch(const TensorView& matrix, const ArrayView& result, Stream stream) const {
  if (!matrix.packing) refuse("dequantize takes a matrix that knows its packing");
  check_wide_matrix("a device dequantizes to", result);
  const TensorView output = result;
  data_->launcher.launch(std::array{&matrix, &output}, stream);
}

}  // namespace swell
