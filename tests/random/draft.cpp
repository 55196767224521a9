#include "draft.h"

#include "common/kernels.h"

namespace swell::test {

Draft::Draft(Dice& dice, const std::string& name, const Sizes& sizes)
    : outline{sizes}, dice_(dice), kernel_(name), seed_(dice.below(1000)) {}

std::string Draft::new_name(const std::string& prefix) {
  std::string name = prefix + std::to_string(dice_.tag() % 1000);
  while (!names_.insert(name).second) name += "x";
  return name;
}

Tensor Draft::input(Scalar type, const std::string& dims) {
  return input(small_numbers(type, shape_of(outline.sizes, dims), seed_ + dice_.tag()), dims);
}

Tensor Draft::input(const Array& array, const std::string& dims) {
  const std::string name = new_name("in");
  outline.tensors[name] = as_input(dims, array);
  return kernel_.input(name, array.type(), dims_of(dims));
}

Tensor Draft::input(const Packing& packing, const std::string& dims) {
  const std::string name = new_name("in");
  outline.tensors[name] =
      as_input(dims, random_matrix(packing, shape_of(outline.sizes, dims), seed_ + dice_.tag()));
  return kernel_.input(name, packing, dims_of(dims));
}

Tensor Draft::output(Scalar type, const std::string& dims) {
  const std::string name = new_name("out");
  outline.tensors[name] =
      as_output(dims, small_numbers(type, shape_of(outline.sizes, dims), seed_ + dice_.tag()));
  return kernel_.output(name, type, dims_of(dims));
}

Tensor Draft::shared(Scalar type, const std::string& dims, const SharedOptions& options) {
  return kernel_.shared(new_name("shared"), type, dims_of(dims), options);
}

Tile Draft::offer(const Tile& value) { return named(outline.named.emplace_back(new_name("value")), value); }

void Draft::write_rounded(const Tile& sums, const std::string& dims) {
  const Dice::Part part(dice_);
  const auto type =
      dice_.pick<Scalar>({f32, f32, bf16, bf16, f16, Scalar::e4m3, Scalar::e5m2, Scalar::e4m3fnuz});
  Tile value = sums;
  if (dice_.one_in(5)) {
    const Tile largest = maximum(max(abs(sums), N), 1);
    atomic_max(output(f32, "M"), largest);
    value = sums * (200 / largest);
  }
  write(output(type, dims), cast(value, type), {.non_temporal = dice_.one_in(10)});
}

Tile made_small(const Tile& value, Scalar type) { return cast(cast((cast(value, i32) & 7) - 3, f32), type); }

Trial Draft::finish(const std::string& device) {
  return under_random_schedule(dice_, device, kernel_.finish(), std::move(outline));
}

}  // namespace swell::test
