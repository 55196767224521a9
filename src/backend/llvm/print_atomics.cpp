// Atomics on 16-bit floats, which the chips have only for pairs.
#include "backend/llvm/writer.h"

namespace swell::backend::llvm {

// Adding -0 to the neighbour would change its bits if it is a NaN, so this swaps the aligned word. LLVM's own
// loop starts with a plain load of that word, which races and may reach past the tensor. This one guesses 0.
Typed print_half_atomic(Writer& out, const Typed& address, const Typed& value) {
  const Typed word =
      out.convert("inttoptr", out.compute("i64", "and {}, -4", address.text()), "ptr addrspace(1)");
  const Typed byte = out.compute("i32", "and {}, 2", out.convert("trunc", address, "i32").text());
  const Typed shift = out.compute("i32", "shl {}, 3", byte.text());
  const std::string before = out.block(), again = out.new_label(), done = out.new_label(),
                    seen = out.new_name();
  out.line("br label %{}", again);

  out.start_block(again);
  const Typed expected = out.compute("i32", "phi i32 [0, %{}], [{}, %{}]", before, seen, again);
  const Typed bits =
      out.convert("trunc", out.compute("i32", "lshr {}, {}", expected.text(), shift.name), "i16");
  Typed earlier = out.convert("bitcast", bits, value.type);
  const Typed sum =
      out.convert("bitcast", out.compute(value.type, "fadd {}, {}", earlier.text(), value.name), "i16");
  const Typed change = out.convert("zext", out.compute("i16", "xor {}, {}", bits.text(), sum.name), "i32");
  const Typed updated = out.compute("i32", "xor {}, {}", expected.text(),
                                    out.compute("i32", "shl {}, {}", change.text(), shift.name).name);
  const Typed outcome =
      out.compute("{i32, i1}", R"(cmpxchg {}, {}, {} syncscope("agent") monotonic monotonic)", word.text(),
                  expected.text(), updated.text());
  out.line("{} = extractvalue {}, 0", seen, outcome.text());
  out.line("br {}, label %{}, label %{}", out.compute("i1", "extractvalue {}, 1", outcome.text()).text(),
           done, again);

  out.start_block(done);
  return earlier;
}

}  // namespace swell::backend::llvm
