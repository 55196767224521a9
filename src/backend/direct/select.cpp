// Control flow, waits and the kernel as a whole.
#include <algorithm>

#include "backend/direct/integers.h"
#include "backend/direct/selector.h"
#include "backend/direct/stages.h"
#include "backend/direct/uniformity.h"
#include "support/error.h"

namespace swell::backend::direct {
namespace {

using ir::Opcode;
using ir::ValueId;

/// These are loaded together at the start, under one wait. Any more are loaded where they are needed.
constexpr std::size_t kEarlyParameters = 16;

class KernelSelector {
 public:
  KernelSelector(const ir::Function& function, const target::Target& target)
      : selector_(function, target), out_(selector_.out), per_lane_(per_lane_values(function)) {}

  Code run() {
    const std::vector<ir::Parameter>& parameters = selector_.function.parameters;
    for (std::size_t i = 0; i < std::min(parameters.size(), kEarlyParameters); ++i)
      selector_.words(parameters[i].value);
    select_block(selector_.function.body);
    out_.add(make("s_endpgm"));
    return out_.finish();
  }

 private:
  /// Registers for the values that a loop or a branch passes on.
  Operands places_for(const std::vector<ValueId>& values) {
    Operands places;
    for (const ValueId value : values) {
      const ir::Type& type = selector_.type(value);
      const bool is_mask = type.element == Scalar::boolean, differs = per_lane_.contains(value);
      places.push_back(
          out_.fresh(differs && !is_mask ? File::vector : File::scalar, is_mask ? 2 : word_count(type)));
      if (is_mask && !differs) out_.set_uniform(places.back());
    }
    return places;
  }

  void bind(std::span<const ValueId> values, const Operands& places) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool is_mask = selector_.type(values[i]).element == Scalar::boolean;
      selector_.define(values[i], is_mask ? Operands{places[i]} : words_of(places[i]));
    }
  }

  void assign(const Operand& place, const Operands& words) {
    for (const auto& [first, run] : runs_of(words)) out_.copy(place.slice(first, run.count), run);
  }

  /// All at once: a value that lies in one of the places is set aside before any is written.
  void pass_on(const std::vector<ValueId>& values, const Operands& places) {
    std::vector<Operands> sources;
    sources.reserve(values.size());
    for (const ValueId value : values) {
      sources.push_back(selector_.words(value));
      for (Operand& word : sources.back()) {
        if (std::ranges::find(places, word.id, &Operand::id) == places.end()) continue;
        const Operand aside = out_.fresh(word.file, word.count);
        out_.copy(aside, std::exchange(word, aside));
      }
    }
    for (std::size_t i = 0; i < values.size(); ++i) assign(places[i], sources[i]);
  }

  Operands bound(const Expr& expr, int count) {
    Operands words = selector_.index(expr, count);
    for (Operand& word : words) word = out_.in_scalar(word);
    return words;
  }

  void select_loop(const ir::Op& op) {
    const ir::Block& body = op.regions.front();
    const int count = word_count(selector_.type(body.arguments.front()));
    const Operands begin = bound(op.indices[0], count), end = bound(op.indices[1], count),
                   step = bound(op.indices[2], count);
    const bool repeats = !op.get<ir::Loop>().is_tail, is_conditional = op.get<ir::Loop>().is_conditional;
    // A counter that nothing reads runs down, and its borrow ends the loop with no comparison.
    const bool runs_down =
        repeats && !is_conditional && count == 1 && !selector_.is_used(body.arguments.front());
    const Operands start =
        runs_down
            ? Operands{compute(out_, Alu::add, compute(out_, Alu::subtract, end[0], begin[0]), constant(~0U))}
            : begin;
    const int top = out_.new_label(), done = out_.new_label();

    out_.open(repeats && !ir::contains(body, Opcode::loop));
    const Operand counter = out_.fresh(File::scalar, count);
    const Operands places = places_for(op.results);
    selector_.define(body.arguments.front(), words_of(counter));
    bind(std::span(body.arguments).subspan(1), places);
    select_block(body);
    out_.set_location(op.location);
    pass_on(body.ops.back().operands, places);
    if (is_conditional) {
      if (selector_.is_used(body.arguments.front()))
        assign(counter, compute_wide(out_, Alu::add, words_of(counter), step));
      out_.test(places.front());
    } else if (runs_down) {
      out_.add(make("s_sub_u32", {counter, kScc}, {counter, step[0]}));
    } else if (repeats) {
      // Counters are not negative, so that one which steps past the largest signed number still compares
      // right.
      const Operands next = compute_wide(out_, Alu::add, words_of(counter), step);
      out_.test(compare(out_, Relation::less, false, next, end));
      assign(counter, next);
    }
    if (repeats) out_.add(branch_if(!runs_down, top));
    std::vector<Instruction> steps = out_.close();

    pass_on(op.operands, places);
    assign(counter, start);
    if (is_conditional || (op.indices[1] - op.indices[0]).range().low <= 0) {
      out_.test(is_conditional ? places.front() : compare(out_, Relation::less, true, begin, end));
      out_.add(branch_if(false, done));
    }
    out_.add(numbered("label", top));
    out_.append(std::move(steps));
    out_.add(numbered("label", done));
    for (const Operand& place : places) out_.adopt(place);
    bind(op.results, places);
  }

  /// The lanes agree on the condition, so any bit of its mask decides.
  void select_branch(const ir::Op& op) {
    const Operands places = places_for(op.results);
    const int otherwise = out_.new_label(), done = out_.new_label();
    out_.test(selector_.word(op.operands.front()));
    out_.add(branch_if(false, otherwise));
    const bool has_second = op.regions[1].ops.size() > 1 || !places.empty();
    for (const ir::Block& arm : op.regions) {
      out_.open(false);
      select_block(arm);
      pass_on(arm.ops.back().operands, places);
      out_.append(out_.close());
      const bool is_first = &arm == &op.regions.front();
      if (is_first && has_second) out_.add(numbered("s_branch", done));
      out_.add(numbered("label", is_first ? otherwise : done));
    }
    bind(op.results, places);
  }

  void select_shuffle(const ir::Op& op) {
    const Operand lane = compute(out_, Alu::bit_and, selector_.thread, constant(63));
    const Operand other =
        compute(out_, Alu::shift_left, compute(out_, Alu::bit_xor, lane, constant(op.get<ir::Bits>().value)),
                constant(2));
    Operands words = selector_.words(op.operands.front());
    for (Operand& word : words) {
      const Operand data = out_.in_vector(word);
      word = out_.fresh(File::vector);
      out_.add(make("ds_bpermute_b32", {word}, {other, data}));
    }
    selector_.define(op.result(), std::move(words));
  }

  /// The instruction works in place, on both of its registers.
  void select_lane_swap(const ir::Op& op) {
    Operands pair;
    for (const ir::ValueId word : op.operands)
      out_.copy(pair.emplace_back(out_.fresh(File::vector)), selector_.words(word).front());
    out_.add(make(fmt::format("v_permlane{}_swap_b32", op.get<ir::Bits>().value), pair,
                  {hidden(pair[0]), hidden(pair[1])}));
    selector_.define(op.result(), std::move(pair));
  }

  void select_op(const ir::Op& op) {
    switch (op.code) {
      case Opcode::loop: return select_loop(op);
      case Opcode::branch: return select_branch(op);
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic_add:
      case Opcode::direct_load: return select_access(selector_, op);
      case Opcode::mfma: return select_product(selector_, op);
      case Opcode::shuffle: return select_shuffle(op);
      case Opcode::swap_lanes: return select_lane_swap(op);
      case Opcode::wait_copies: return out_.add(numbered("wait_copies", op.get<ir::Pending>().groups));
      case Opcode::barrier:
        // A barrier orders only what has finished.
        if (op.get<ir::Barrier>().global) out_.add(make("wait_global"));
        out_.add(make("wait_shared"));
        return out_.add(make("s_barrier"));
      case Opcode::set_priority: return out_.add(make("s_setprio", {}, {constant(op.get<ir::Bits>().value)}));
      // No later stage moves an access or a product.
      case Opcode::phase:
      case Opcode::yield: return;
      default:
        ensure(ir::info(op.code).effect <= ir::OpcodeInfo::Effect::pure, "an operation has no instruction");
        if (selector_.type(op.result()).element == Scalar::boolean) return selector_.defer(op);
        return selector_.define(op.result(), select_pure(selector_, op));
    }
  }

  void select_block(const ir::Block& block) {
    for (const ir::Op& op : block.ops) {
      out_.set_location(op.location);
      select_op(op);
    }
  }

  Selector selector_;
  Emitter& out_;
  ir::ValueSet per_lane_;
};

}  // namespace

Code select(const ir::Function& function, const target::Target& target) {
  return KernelSelector(function, target).run();
}

}  // namespace swell::backend::direct
