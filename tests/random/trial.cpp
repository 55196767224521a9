#include "data.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace swell::test {
namespace {

/// Axes in any order, with gaps. Half of the gaps and offsets keep the alignment that fast paths need.
Placement random_placement(Dice& dice, const Array& array, bool may_be_odd, bool may_repeat) {
  const Dice::Part part(dice);
  const Shape& shape = array.shape();
  const int aligned = 16 / byte_size(array.type());
  const auto odd = [&](int count, Dice::Line line = Dice::Line::current()) {
    return dice.one_in(may_be_odd ? count : 0, line);
  };
  std::vector<int> inner_first(shape.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  if (shape.size() > 1 && odd(4)) std::swap(inner_first[0], inner_first[1 + dice.below(shape.size() - 1)]);

  Placement placement{odd(2) ? dice.pick({aligned, aligned, 1, 2, 3, 4}) : 0, Shape(shape.size())};
  std::int64_t stride = odd(12) ? dice.pick({2, 3, aligned}) : 1;
  for (const int axis : inner_first) {
    const Dice::Part gap(dice);
    placement.strides[axis] = may_repeat && odd(25) ? 0 : stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
    if (odd(2)) stride = dice.one_in(3) ? stride + dice.pick({1, 2, 4}) : (stride / aligned + 1) * aligned;
  }
  return placement;
}

}  // namespace

Trial random_trial(Dice& dice, const std::string& device) {
  using Maker = Trial (*)(Dice&, const std::string&);
  const auto make = dice.pick<Maker>({random_gemm, random_gemm, random_gemm, random_layer, random_layer,
                                      random_layer, random_chain, random_chain, random_body, random_body,
                                      random_body, random_body, random_body, random_arithmetic,
                                      random_gemm_call, random_gemm_call, random_quantize_call});
  return placed_at_random(dice, make(dice, device));
}

Trial placed_at_random(Dice& dice, Trial trial) {
  const Dice::Part views(dice, "views");
  const int share = dice.pick({0, 0, 1, 3, 3});
  for (auto& [name, tensor] : trial.tensors) {
    const Dice::Part part(dice, name);
    // The parts of other layouts depend on each other, so none may repeat a row.
    const bool is_plain = is_row_major(tensor.packing.value_or(Packing()));
    for (const Array& array : tensor.parts) {
      tensor.placements.push_back(
          random_placement(dice, array, dice.one_in(share), is_plain && !tensor.is_output));
    }
  }
  return trial;
}

std::string to_string(const Trial& trial) {
  std::string text = trial.describe() + "\n";
  for (const auto& [name, tensor] : trial.tensors) {
    text += fmt::format("{} {}", name, swell::to_string(tensor.shape));
    if (const std::optional<Packing>& packing = tensor.packing) {
      text += fmt::format(
          " of {}, {}, scales {}", to_string(packing->format), to_string(packing->layout),
          is_mx(packing->format) ? to_string(packing->scale_layout) : to_string(packing->scaling));
    }
    for (std::size_t i = 0; i < tensor.parts.size(); ++i) {
      text += fmt::format("; {} {} at {} with strides {}", to_string(tensor.parts[i].type()),
                          swell::to_string(tensor.parts[i].shape()), tensor.placements[i].offset,
                          swell::to_string(tensor.placements[i].strides));
    }
    text += "\n";
  }
  return text;
}

}  // namespace swell::test
