// The accesses, copies, products and waits of thread IR as LLVM IR.
#include <algorithm>

#include "backend/llvm/writer.h"

namespace swell::backend::llvm {
namespace {

using ir::Opcode;

// The last word of a buffer descriptor: 32-bit data, checked against the extent in bytes.
constexpr int kDescriptorFlags = 0x27000;
constexpr int kNonTemporalBit = 2;

/// The operand of `s_waitcnt`. The vector count has its low four bits at 0 and its high two at 14.
constexpr int wait_counts(int vector_memory, int shared_memory) {
  return (vector_memory & 15) | (vector_memory >> 4) << 14 | 7 << 4 | shared_memory << 8;
}
constexpr int kAnyVectorCount = 63, kAnySharedCount = 15;

const char* update_name(ir::Update update, Scalar type) {
  constexpr std::array kSigned = {"add", "min", "max", "and", "or", "xor", "xchg"},
                       kUnsigned = {"add", "umin", "umax", "and", "or", "xor", "xchg"};
  return is_float(type)
             ? "fadd"
             : (is_signed_integer(type) ? kSigned : kUnsigned).at(static_cast<std::size_t>(update));
}

class EffectPrinter {
 public:
  EffectPrinter(Writer& writer, const ir::Op& op) : out_(writer), op_(op) {}

  bool print() {
    switch (op_.code) {
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic_add: op_.get<ir::Access>().window ? window_access() : masked_access(); break;
      case Opcode::direct_load: direct_load(); break;
      case Opcode::mfma: product(); break;
      case Opcode::shuffle: shuffle(); break;
      case Opcode::swap_lanes: swap_lanes(); break;
      case Opcode::wait_copies: wait(wait_counts(op_.get<ir::Pending>().groups, kAnySharedCount)); break;
      case Opcode::barrier:
        // A bare barrier orders only what has finished. A fence would wait for the copies too.
        wait(wait_counts(op_.get<ir::Barrier>().global ? 0 : kAnyVectorCount, 0));
        out_.call("void", "amdgcn.s.barrier", {});
        break;
      case Opcode::phase: out_.call("void", "amdgcn.sched.barrier", {i32(0)}); break;
      case Opcode::set_priority:
        out_.call("void", "amdgcn.s.setprio", {{"i16", std::to_string(op_.get<ir::Bits>().value)}});
        break;
      default: return false;
    }
    return true;
  }

 private:
  const Typed& operand(std::size_t i) const { return out_.value(op_.operands[i]); }
  void wait(int counts) { out_.call("void", "amdgcn.s.waitcnt", {i32(counts)}); }

  Typed shared_pointer(const Expr& address) {
    return out_.compute("ptr addrspace(3)", "getelementptr inbounds i8, ptr addrspace(3) @arena, {}",
                        out_.index(address).text());
  }

  Typed descriptor() {
    const auto& parameters = out_.function().parameters;
    const auto base = std::ranges::find_if(parameters, [&](const ir::Parameter& parameter) {
      return parameter.kind == ir::Parameter::Kind::address &&
             parameter.subject == op_.get<ir::Access>().buffer;
    });
    return out_.call("ptr addrspace(8)", "amdgcn.make.buffer.rsrc.p8.p1",
                     {out_.convert("inttoptr", out_.value(base->value), "ptr addrspace(1)"),
                      {"i16", "0"},
                      out_.convert("zext", out_.value(op_.operands.back()), "i64"),
                      i32(kDescriptorFlags)});
  }

  void window_access() {
    const bool loads = op_.code == Opcode::load;
    const ir::Type& type = out_.type(loads ? op_.result() : op_.operands.front());
    const int bytes = byte_size(type.element) * type.width;
    const std::string bits =
        bytes <= 4 ? fmt::format("i{}", 8 * bytes) : fmt::format("<{} x i32>", bytes / 4);
    const std::string name = fmt::format("amdgcn.raw.ptr.buffer.{}.{}", loads ? "load" : "store",
                                         bytes <= 4 ? bits : fmt::format("v{}i32", bytes / 4));
    std::vector<Typed> arguments = {descriptor(), out_.index(op_.indices.front()),
                                    out_.index(op_.indices.back()),
                                    i32(op_.get<ir::Access>().non_temporal ? kNonTemporalBit : 0)};
    if (op_.code == Opcode::atomic_add) {
      arguments.insert(arguments.begin(), operand(0));
      out_.call(operand(0).type,
                fmt::format("amdgcn.raw.ptr.buffer.atomic.fadd.{}{}", type.width == 2 ? "v2" : "",
                            to_string(type.element)),
                arguments);
      return;
    }
    if (loads)
      return out_.define(op_.result(),
                         out_.convert("bitcast", out_.call(bits, name, arguments), type_name(type)));
    arguments.insert(arguments.begin(), out_.convert("bitcast", operand(0), bits));
    out_.call("void", name, arguments);
  }

  void direct_load() {
    out_.call("void", "amdgcn.raw.ptr.buffer.load.lds",
              {descriptor(), shared_pointer(op_.indices[1]), i32(op_.get<ir::Access>().lane_bytes),
               out_.index(op_.indices.front()), out_.index(op_.indices.back()), i32(0), i32(0)},
              fmt::format(", !alias.scope !{}", kDirectLoadScope));
  }

  Typed plain_access() {
    const auto& access = op_.get<ir::Access>();
    const bool shared = access.buffer == ir::kSharedMemory;
    const ir::Type& type = out_.type(op_.code == Opcode::load ? op_.result() : op_.operands.front());
    if (op_.code == Opcode::atomic_add && !shared && byte_size(type.element) * type.width == 2)
      return print_half_atomic(out_, out_.index(op_.indices.front(), 64), operand(0));
    const Typed pointer =
        shared ? shared_pointer(op_.indices.front())
               : out_.convert("inttoptr", out_.index(op_.indices.front(), 64), "ptr addrspace(1)");
    // We place the waits for direct loads ourselves. If an access might alias one, LLVM would wait for them
    // all.
    std::string metadata =
        shared ? fmt::format(", !noalias !{0}, !alias.scope !{{!{{!\"accesses\", !4}}}}", kDirectLoadScope)
               : "";
    if (access.transposed) {
      return out_.convert("bitcast",
                          out_.call("<4 x i16>", "amdgcn.ds.read.tr16.b64.v4i16", {pointer}, metadata),
                          type_name(type));
    }
    if (access.non_temporal) metadata += ", !nontemporal !{i32 1}";
    const std::string tail = fmt::format("align {}{}", byte_size(type.element) * type.width, metadata),
                      mark = access.is_volatile ? "volatile " : "";
    if (op_.code == Opcode::load)
      return out_.compute(type_name(type), "load {}{}, {}, {}", mark, type_name(type), pointer.text(), tail);
    if (access.synchronizes) {
      // LLVM 22 drops its own wait for the write-back where it sees no store in flight.
      out_.line(R"(fence syncscope("agent") release)");
      wait(wait_counts(0, kAnySharedCount));
    }
    if (op_.code == Opcode::atomic_add) {
      return out_.compute(type_name(type), "atomicrmw {} {}, {} syncscope(\"{}\") {}, {}{}",
                          update_name(access.update, type.element), pointer.text(), operand(0).text(),
                          shared ? "workgroup" : "agent", access.synchronizes ? "acquire" : "monotonic", tail,
                          // As the buffer instructions do, this takes the memory for the GPU's own.
                          op_.results.empty() || access.update != ir::Update::add
                              ? ", !amdgpu.no.fine.grained.memory !{}"
                              : "");
    }
    out_.line("store {}{}, {}, {}", mark, operand(0).text(), pointer.text(), tail);
    return {};
  }

  void masked_access() {
    const std::string before = out_.block(), on = out_.new_label(), after = out_.new_label();
    if (op_.mask != ir::kNoValue) {
      out_.line("br {}, label %{}, label %{}", out_.value(op_.mask).text(), on, after);
      out_.start_block(on);
    }
    Typed result = plain_access();
    if (op_.mask != ir::kNoValue) {
      const std::string last = out_.block();
      out_.line("br label %{}", after);
      out_.start_block(after);
      if (!op_.results.empty())
        result = out_.compute(result.type, "phi {} [{}, %{}], [zeroinitializer, %{}]", result.type,
                              result.name, last, before);
    }
    if (!op_.results.empty()) out_.define(op_.result(), result);
  }

  void shuffle() {
    const Typed lane = out_.compute("i32", "and {}, 63", out_.call("i32", "amdgcn.workitem.id.x", {}).text());
    const Typed other = out_.compute(
        "i32", "shl {}, 2", out_.compute("i32", "xor {}, {}", lane.text(), op_.get<ir::Bits>().value).text());
    const Typed word =
        out_.call("i32", "amdgcn.ds.bpermute", {other, out_.convert("bitcast", operand(0), "i32")});
    out_.define(op_.result(), out_.convert("bitcast", word, operand(0).type));
  }

  void swap_lanes() {
    const Typed both =
        out_.call("{i32, i32}", fmt::format("amdgcn.permlane{}.swap", op_.get<ir::Bits>().value),
                  {operand(0), operand(1), {"i1", "false"}, {"i1", "false"}});
    Typed pair{"<2 x i32>", "poison"};
    for (const int i : {0, 1}) {
      pair = out_.compute(pair.type, "insertelement {}, {}, i32 {}", pair.text(),
                          out_.compute("i32", "extractvalue {}, {}", both.text(), i).text(), i);
    }
    out_.define(op_.result(), pair);
  }

  void product() {
    const auto& mfma = op_.get<ir::Mfma>();
    const target::MatrixInstruction& matrix = out_.target().matrices[mfma.instruction];
    std::string name = "amdgcn." + std::string(matrix.name);
    std::vector<Typed> arguments = {operand(1), operand(2), operand(0)};
    if (matrix.scales.a.empty()) {
      const int words = out_.type(op_.operands[1]).width;
      const std::string type =
          byte_size(mfma.types[0]) == 1
              ? (words == 2 ? "i64" : "<4 x i32>")
              : type_name(ir::vector_of(name.ends_with(".1k") ? Scalar::u16 : mfma.types[0], 2 * words));
      for (Typed& argument : std::span(arguments).first(2))
        argument = out_.convert("bitcast", argument, type);
      arguments.insert(arguments.end(), 3, i32(0));
    } else {
      for (std::size_t i = 0; i < 2; ++i) {
        name += fmt::format(".v{}i32", out_.type(op_.operands[i + 1]).width);
        // The instruction's `cbsz` and `blgp` fields.
        arguments.push_back(i32(mfma.types[i] == Scalar::e4m3 ? 0 : mfma.types[i] == Scalar::e5m2 ? 1 : 4));
      }
      // Scales that are the constant 0 select the instruction without scales.
      for (std::size_t i = 0; i < 2; ++i)
        arguments.insert(arguments.end(),
                         {i32(mfma.scale_bytes[i]), op_.operands.size() > 3 ? operand(3 + i) : i32(0)});
    }
    out_.define(op_.result(), out_.call(operand(0).type, name, arguments));
  }

  Writer& out_;
  const ir::Op& op_;
};

}  // namespace

bool print_effect(Writer& writer, const ir::Op& op) { return EffectPrinter(writer, op).print(); }

}  // namespace swell::backend::llvm
