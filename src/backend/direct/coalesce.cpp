#include <algorithm>
#include <numeric>

#include "backend/direct/liveness.h"
#include "backend/direct/stages.h"

namespace swell::backend::direct {
namespace {

class Coalescer {
 public:
  explicit Coalescer(Code& code)
      : code_(code), lifetimes_(lifetimes_of(code)), hosts_(code.registers.size()) {
    for (int id = 0; id < std::ssize(hosts_); ++id) hosts_[id] = {id, 0};
  }

  void run() {
    const std::vector<int> depths = loop_depths(code_);
    std::vector<std::tuple<int, int, std::size_t>> copies;
    for (std::size_t i = 0; i < code_.instructions.size(); ++i) {
      const Instruction& copy = code_.instructions[i];
      if (copy.unit == Unit::copy && copy.sources[0].file == copy.results[0].file)
        copies.emplace_back(-depths[i], -copy.results[0].count, i);
    }
    std::ranges::sort(copies);
    for (const auto& [depth, count, i] : copies)
      merge(resolved(code_.instructions[i].results[0]), resolved(code_.instructions[i].sources[0]));
    for (Instruction& instruction : code_.instructions) {
      for (Operand& result : instruction.results) result = resolved(result);
      for (Operand& source : instruction.sources) source = resolved(source);
    }
    std::erase_if(code_.instructions, [](const Instruction& each) {
      return each.unit == Unit::copy && overlap(each.results, each.sources) &&
             each.results[0].first == each.sources[0].first;
    });
  }

 private:
  /// The register that another has become a part of, and where in it.
  struct Host {
    int id, offset;
  };

  Operand resolved(Operand operand) const {
    while (operand.is_virtual() && hosts_[operand.id].id != operand.id) {
      operand.first += hosts_[operand.id].offset;
      operand.id = hosts_[operand.id].id;
    }
    return operand;
  }

  /// The smaller register must fit inside the larger.
  void merge(Operand a, Operand b) {
    if (code_.registers[a.id].words <= code_.registers[b.id].words) std::swap(a, b);
    const Register &host = code_.registers[a.id], &guest = code_.registers[b.id];
    const int offset = a.first - b.first;
    if (a.id == b.id || host.fixed >= 0 || guest.fixed >= 0 || offset < 0 ||
        offset + guest.words > host.words || offset % guest.alignment() != 0) {
      return;
    }
    for (int word = 0; word < guest.words; ++word) {
      if (meet(lifetimes_[a.id][offset + word], lifetimes_[b.id][word])) return;
    }
    for (int word = 0; word < guest.words; ++word)
      unite(lifetimes_[a.id][offset + word], lifetimes_[b.id][word]);
    hosts_[b.id] = {a.id, offset};
  }

  Code& code_;
  Lifetimes lifetimes_;
  std::vector<Host> hosts_;
};

}  // namespace

void coalesce(Code& code) { Coalescer(code).run(); }

}  // namespace swell::backend::direct
