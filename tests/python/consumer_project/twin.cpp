// Prints the assembly of ../twin.py's kernel, written in C++, for the target in its argument.

#include <swell/swell.h>

#include <iostream>

int main(int /*count*/, char** arguments) {
  using namespace swell;
  const Dim M("M"), N("N"), K("K");
  KernelBuilder kernel("twin");
  const Tensor a = kernel.input("a", bf16, {M, K});
  const Tensor b = kernel.input("b", Packing{Format::mxfp4, DataLayout::shuffled}, {N, K});
  const Tensor c = kernel.output("c", bf16, {M, N});
  const Tile total = iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
    const Tile tokens = read(a);
    return mma(tokens, read(b), acc);
  });
  write(c, cast(maximum(total * 0.5, 0), bf16));

  const std::string target = arguments[1];
  Schedule schedule = Schedule().waves({{N, 4}});
  if (target == "sm_90a") {
    schedule.tile({{M, 16}, {N, 64}, {K, 64}})
        .stage({"a", "b"}, {.ahead = 3, .by = Role::producer})
        .persistent();
  } else {
    schedule.tile({{M, 32}, {N, 64}, {K, 128}}).stage({"a"}, {.ahead = 1});
  }
  std::cout
      << compile(kernel.finish(), schedule, {.target = target, .shape = {{K, 256}}}).text(Form::assembly);
}
