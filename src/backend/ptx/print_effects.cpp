// The accesses, copies, products and waits of thread IR as PTX.
#include <fmt/format.h>

#include <bit>

#include "backend/ptx/lower.h"
#include "backend/ptx/writer.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;

constexpr int kWaveLanes = 32;

std::string update_name(ir::Update update, const ir::Type& type) {
  constexpr std::array kNames = {"add.u32", "min.u32", "max.u32", "and.b32", "or.b32", "xor.b32", "exch.b32"};
  if (is_float(type.element)) {
    return fmt::format("add{}.{}{}", type.element == Scalar::f32 ? "" : ".noftz", to_string(type.element),
                       type.width == 2 ? "x2" : "");
  }
  if (type.element == Scalar::i32 && update == ir::Update::minimum) return "min.s32";
  if (type.element == Scalar::i32 && update == ir::Update::maximum) return "max.s32";
  return kNames.at(static_cast<std::size_t>(update));
}

class EffectPrinter {
 public:
  EffectPrinter(Writer& writer, const ir::Op& op) : out_(writer), op_(op), when_(writer.predicate(op)) {}

  bool print() {
    switch (op_.code) {
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic_add: access(); break;
      case Opcode::store_matrix:
        out_.line("{}stmatrix.sync.aligned.m8n8.x4{}.shared.b16 [{}], {}", when_,
                  op_.get<ir::Access>().transposed ? ".trans" : "", shared(0),
                  out_.list(op_.operands.front()));
        break;
      case Opcode::shuffle:
        out_.line("shfl.sync.bfly.b32 {}, {}, {}, 31, -1", out_.reg(op_.result()),
                  out_.reg(op_.operands.front()), number());
        break;
      case Opcode::elect: out_.line("elect.sync _|{}, -1", out_.reg(op_.result())); break;
      case Opcode::pin: pin(); break;
      case Opcode::warp_sync: out_.line("bar.warp.sync -1"); break;
      case Opcode::barrier: barrier(); break;
      case Opcode::cluster_barrier: cluster_barrier(); break;
      case Opcode::proxy_fence: out_.line("fence.proxy.async.shared::cta"); break;
      case Opcode::set_registers:
        out_.line("setmaxnreg.{}.sync.aligned.u32 {}", number() == kProducerRegisters ? "dec" : "inc",
                  number());
        break;
      case Opcode::mbarrier_init:
        out_.line("{}mbarrier.init.shared::cta.b64 [{}], {}", when_, shared(0), number());
        break;
      case Opcode::mbarrier_expect:
        out_.line("{}mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {}", when_, shared(0),
                  out_.index(op_.indices[1]));
        break;
      case Opcode::mbarrier_arrive: arrive(); break;
      case Opcode::mbarrier_wait: wait(); break;
      case Opcode::bulk_load:
      case Opcode::tensor_load:
      case Opcode::tensor_store: transfer(); break;
      case Opcode::store_commit: out_.line("{}cp.async.bulk.commit_group", when_); break;
      case Opcode::store_wait:
        out_.line("{}cp.async.bulk.wait_group.read {}", when_, op_.get<ir::Pending>().groups);
        break;
      case Opcode::wgmma_fence: out_.line("wgmma.fence.sync.aligned"); break;
      case Opcode::wgmma: product(); break;
      case Opcode::wgmma_commit: out_.line("wgmma.commit_group.sync.aligned"); break;
      case Opcode::wait_products:
        out_.line("wgmma.wait_group.sync.aligned {}", op_.get<ir::Pending>().groups);
        break;
      default: return false;
    }
    return true;
  }

 private:
  std::uint64_t number() const { return op_.get<ir::Bits>().value; }
  std::string shared(std::size_t index) { return out_.address(op_.indices[index], true); }

  /// The address in the cluster of a shared address of the workgroup with that rank.
  std::string remote(const Expr& address, const Expr& rank) {
    std::string mapped = out_.temporary(32);
    out_.line("add.s32 {}, {}, {}", mapped, out_.index(address), kArena);
    out_.line("{0}mapa.shared::cluster.u32 {1}, {1}, {2}", when_, mapped, out_.index(rank));
    return mapped;
  }

  /// With a loop's counter, it adds a zero that ptxas can neither fold nor move out of the loop.
  void pin() {
    if (op_.indices.empty()) return out_.move(op_.results, op_.operands);
    const ir::ValueId counter = *op_.indices.front().as_symbol();
    const std::string zero = out_.temporary(32), step = out_.temporary(32);
    out_.line("cvt.u32.u{} {}, {}", 8 * byte_size(out_.type(counter).element), step, out_.reg(counter));
    out_.line("mov.u32 {}, %ctaid.z", zero);
    out_.line("and.b32 {0}, {0}, {1}", zero, step);
    const std::vector<std::string> from = out_.registers(op_.operands.front());
    for (std::size_t i = 0; i < from.size(); ++i)
      out_.line("xor.b32 {}, {}, {}", out_.registers(op_.result())[i], from[i], zero);
  }

  void barrier() {
    const auto& barrier = op_.get<ir::Barrier>();
    out_.line("bar.{} {}, {}", barrier.turn == ir::Barrier::Turn::pass ? "arrive" : "sync",
              out_.index(op_.indices.empty() ? barrier.id : op_.indices.front() + barrier.id),
              barrier.waves * kWaveLanes);
  }

  void cluster_barrier() {
    const bool only_signals = std::holds_alternative<ir::Bits>(op_.attribute);
    if (only_signals) out_.line("fence.mbarrier_init.release.cluster");
    out_.line("barrier.cluster.arrive{}", only_signals ? ".relaxed" : "");
    out_.line("barrier.cluster.wait");
  }

  void access() {
    const auto& access = op_.get<ir::Access>();
    const bool in_shared = access.buffer == ir::kSharedMemory;
    const std::string address = access.peer != 0 ? remote(op_.indices.front(), access.peer)
                                                 : out_.address(op_.indices.front(), in_shared);
    const ir::ValueId value = op_.results.empty() ? op_.operands.front() : op_.result();
    const ir::Type& type = out_.type(value);
    if (!op_.results.empty() && !when_.empty()) {
      for (const std::string& name : out_.registers(value))
        out_.line("mov{} {}, 0", untyped(register_bits(type)), name);
    }
    std::string memory =
        fmt::format("{}.{}", access.is_volatile && op_.code != Opcode::atomic_add ? ".volatile" : "",
                    in_shared ? "shared" : "global");
    if (access.peer != 0) memory += "::cluster";
    if (access.synchronizes) memory = ".acq_rel.gpu" + memory;
    if (op_.code == Opcode::atomic_add) {
      if (op_.results.empty() && access.update != ir::Update::exchange)
        return out_.line("{}red{}.{} [{}], {}", when_, memory, update_name(access.update, type), address,
                         out_.reg(value));
      return out_.line("{}atom{}.{} {}, [{}], {}", when_, memory, update_name(access.update, type),
                       op_.results.empty() ? out_.temporary(32) : out_.reg(value), address,
                       out_.reg(op_.operands.front()));
    }
    if (!in_shared && !access.is_volatile) {
      if (access.non_temporal) memory += ".cs";
      // ptxas may move a non-coherent load above the wait for the kernel before.
      if (out_.function().is_read_only(access.buffer) && !out_.function().grid.dependent) memory += ".nc";
    }
    memory += fmt::format("{}.u{}", type.width > 1 ? fmt::format(".v{}", type.width) : "",
                          8 * byte_size(type.element));
    if (op_.code == Opcode::load)
      return out_.line("{}ld{} {}, [{}]", when_, memory, out_.list(value), address);
    out_.line("{}st{} [{}], {}", when_, memory, address, out_.list(value));
  }

  void arrive() {
    if (op_.indices.size() == 1)
      return out_.line("{}mbarrier.arrive.shared::cta.b64 _, [{}]", when_, shared(0));
    out_.line("{}mbarrier.arrive.shared::cluster.b64 _, [{}]", when_, remote(op_.indices[0], op_.indices[1]));
  }

  void wait() {
    const std::string address = shared(0), parity = out_.index(op_.indices[1]), done = out_.temporary(1);
    const std::string again = out_.new_label(), skip = out_.new_label();
    if (op_.mask != ir::kNoValue) out_.line("@!{} bra.uni {}", out_.reg(op_.mask), skip);
    out_.raw(again + ":\n");
    out_.line("mbarrier.try_wait.parity.shared::cta.b64 {}, [{}], {}", done, address, parity);
    out_.line("@!{} bra {}", done, again);
    if (op_.mask != ir::kNoValue) out_.raw(skip + ":\n");
  }

  void transfer() {
    const auto& transfer = op_.get<ir::Transfer>();
    const std::size_t first = op_.code == Opcode::tensor_store ? 1 : 2;
    std::string name = "cp.async.bulk", global;
    if (transfer.map < 0) {
      global = fmt::format("[{}], {}", out_.address(op_.indices.back(), false), transfer.bytes);
    } else {
      std::string coordinates;
      for (const Expr& index : std::span(op_.indices).subspan(first)) {
        coordinates += (coordinates.empty() ? "" : ", ") + out_.index(index);
      }
      name += fmt::format(".tensor.{}d", op_.indices.size() - first);
      global = fmt::format("[%map{}, {{{}}}]", transfer.map, coordinates);
    }
    if (op_.code == Opcode::tensor_store)
      return out_.line("{}{}.global.shared::cta.bulk_group {}, [{}]", when_, name, global, shared(0));
    name += ".shared::cluster.global.mbarrier::complete_tx::bytes";
    std::string options;
    if (transfer.multicast) {
      name += ".multicast::cluster";
      options += fmt::format(", {}", (1 << out_.function().grid.cluster) - 1);
    }
    if (transfer.non_temporal) {
      const std::string policy = out_.temporary(64);
      out_.line("createpolicy.fractional.L2::evict_first.b64 {}, 1.0", policy);
      name += ".L2::cache_hint";
      options += ", " + policy;
    }
    out_.line("{}{} [{}], {}, [{}]{}", when_, name, shared(0), global, shared(1), options);
  }

  /// PTX ISA, "Matrix Descriptor Format": the start and the two offsets count 16 bytes, from bits 0, 16 and
  /// 32, and the top two bits are 1, 2 or 3 for a swizzle of 128, 64 or 32 bytes.
  std::string descriptor(const Expr& start, const ir::MatrixDescriptor& fields) {
    const std::string low = out_.temporary(32);
    std::string whole = out_.temporary(64);
    const unsigned mode = 8 - std::countr_zero(static_cast<unsigned>(fields.swizzle_bytes));
    out_.line("add.s32 {}, %arena_units, {}", low, out_.index(start.variable_part()));
    out_.line("add.s32 {0}, {0}, {1}", low, start.constant() + (fields.leading_bytes / 16 << 16));
    out_.line("mov.b64 {}, {{{}, {:#x}}}", whole, low,
              mode << 30 | static_cast<unsigned>(fields.stride_bytes / 16));
    return whole;
  }

  void product() {
    const auto& wgmma = op_.get<ir::Wgmma>();
    const bool a_in_registers = op_.operands.size() == 2;
    const std::string a =
        a_in_registers ? out_.list(op_.operands[1]) : descriptor(op_.indices.front(), wgmma.a);
    const std::string b = descriptor(op_.indices.back(), wgmma.b);
    out_.share_registers(op_.result(), op_.operands.front());
    const std::string sums =
        fmt::format("{{{}}}", fmt::join(std::span(out_.registers(op_.result())).first(wgmma.n / 2), ", "));
    // Only 16-bit operands in shared memory can be transposed.
    const int bytes = byte_size(wgmma.element);
    std::string transposed = a_in_registers ? "" : fmt::format(", {:d}", wgmma.a.transposed);
    transposed = bytes == 1 ? "" : fmt::format("{}, {:d}", transposed, wgmma.b.transposed);
    if (wgmma.element == Scalar::i8) {
      return out_.line("wgmma.mma_async.sync.aligned.m64n{}k32.s32.s8.s8 {}, {}, {}, {:d}", wgmma.n, sums, a,
                       b, !wgmma.overwrites);
    }
    out_.line("wgmma.mma_async.sync.aligned.m64n{}k{}.f32.{}.{} {}, {}, {}, {:d}, 1, 1{}", wgmma.n,
              32 / bytes, to_string(wgmma.element), to_string(wgmma.b_element.value_or(wgmma.element)), sums,
              a, b, !wgmma.overwrites, transposed);
  }

  Writer& out_;
  const ir::Op& op_;
  std::string when_;
};

}  // namespace

bool print_effect(Writer& writer, const ir::Op& op) { return EffectPrinter(writer, op).print(); }

}  // namespace swell::backend::ptx
