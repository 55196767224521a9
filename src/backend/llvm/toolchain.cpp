#include "backend/llvm/toolchain.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <utility>

#include "backend/llvm/component/interface.h"
#include "support/error.h"
#include "support/signals.h"

namespace swell::amdgpu {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLibraryName = "libswell_llvm.so";
constexpr const char* kPathVariable = "SWELL_LLVM_COMPONENT";

/// The component's functions, or why there are none.
struct Component {
  const SwellLlvm* functions = nullptr;
  std::string problem;
};

/// Beside the shared library that holds this code, if one does, or in the lib/ beside the program's folder,
/// or on the loader's path.
fs::path find_component() {
  if (const char* named = std::getenv(kPathVariable); named != nullptr && *named != '\0') return named;
  std::error_code ignored;
  if (Dl_info self{}; dladdr(kLibraryName, &self) != 0 && self.dli_fname != nullptr) {
    const fs::path holder = self.dli_fname;
    fs::path beside = holder.parent_path() / kLibraryName;
    if (holder.extension() == ".so" && fs::exists(beside, ignored)) return beside;
  }
  const fs::path in_lib =
      fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() / "lib" / kLibraryName;
  return fs::exists(in_lib, ignored) ? in_lib : kLibraryName;
}

Component load_component() {
  const fs::path path = find_component();
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "swell_llvm") : nullptr;
  if (entry == nullptr) return {nullptr, dlerror()};
  const SwellLlvm* functions = reinterpret_cast<decltype(&swell_llvm)>(entry)();
  if (functions->interface_version == kSwellLlvmInterfaceVersion) return {functions, ""};
  return {nullptr, fmt::format("{} belongs to another version of Swell", path.string())};
}

const Component& component() {
  static const Component loaded = load_component();
  return loaded;
}

const SwellLlvm& llvm() {
  if (!has_toolchain()) {
    fail(
        "AMD's chips need Swell's LLVM component, which did not load ({}); install LLVM 22 and lld (Debian: "
        "llvm-22-dev liblld-22-dev libpolly-22-dev) and run `make build` again, or set {} to the path of {}",
        component().problem, kPathVariable, kLibraryName);
  }
  return *component().functions;
}

struct Piece {
  std::string bytes;
  std::uint64_t address, number;
};

/// Calls one of the component's functions, and gives what it put into its sink.
template <class Function, class... Arguments>
std::vector<Piece> call(std::string_view action, Function function, std::string_view input,
                        Arguments... arguments) {
  struct Answer {
    std::vector<Piece> pieces;
    std::string error;
  } answer;
  const SwellLlvmSink sink = {
      &answer,
      [](void* context, SwellLlvmBytes bytes, std::uint64_t address, std::uint64_t number) {
        static_cast<Answer*>(context)->pieces.push_back({{bytes.data, bytes.size}, address, number});
      },
      [](void* context, SwellLlvmBytes text) {
        static_cast<Answer*>(context)->error = {text.data, text.size};
      }};
  if (!function({input.data(), input.size()}, arguments..., &sink)) {
    fail("LLVM could not {}: {}", action, answer.error.substr(0, answer.error.find_last_not_of('\n') + 1));
  }
  return std::move(answer.pieces);
}

std::string checked_chip(std::string_view chip) {
  if (chip != "gfx950" && chip != "gfx942") fail("unknown AMD chip '{}'; use gfx950 or gfx942", chip);
  return std::string(chip);
}

}  // namespace

namespace {

bool is_instruction(const std::string& line) {
  return line.size() > 1 && line[0] == '\t' && line[1] != '.' && line[1] != ';';
}

/// LLVM 22 counts an `s_branch` as a wait state even on the path that leaves by the conditional branch before
/// it, and so leaves that path one short. This gives it the wait state.
std::string pad_double_branches(const std::string& assembly) {
  std::string padded;
  std::optional<std::size_t> conditional;
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("\ts_branch") && conditional) padded.insert(*conditional, "\ts_nop 0\n");
    if (is_instruction(line))
      conditional = line.starts_with("\ts_cbranch") ? std::optional(padded.size()) : std::nullopt;
    padded += line + '\n';
  }
  return padded;
}

/// LLVM 22 looks back over only 19 wait states, and the result of a product of 16 passes needs 20. This gives
/// each such product the one that may be missing. FP4 by FP4 takes 8 passes.
std::string pad_long_products(const std::string& assembly) {
  std::string padded;
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    padded += line + '\n';
    if (line.starts_with("\tv_mfma") && line.find("32x32x64_f8f6f4") != std::string::npos &&
        line.find("cbsz:4 blgp:4") == std::string::npos)
      padded += "\ts_nop 0\n";
  }
  return padded;
}

/// Where two paths lead from a product to a use of its result, LLVM 22 counts the wait states of only one,
/// which may be the longer. So products get all that they may need before the paths part.
std::string settle_products(const std::string& assembly) {
  // 16 passes and 4 more, on gfx950. One `s_nop` gives up to 16.
  constexpr int kMostWaitStates = 20, kLongestNop = 16;
  std::string padded;
  bool is_wanted = false;
  int missing = 0;
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("\ts_cbranch") && std::exchange(is_wanted, false)) {
      for (; missing > 0; missing -= kLongestNop)
        padded += fmt::format("\ts_nop {}\n", std::min(missing, kLongestNop) - 1);
    }
    is_wanted = is_wanted || line.ends_with(kSettleProducts);
    if (is_instruction(line)) --missing;
    if (line.starts_with("\tv_mfma") || line.starts_with(".LBB")) missing = kMostWaitStates;
    padded += line + '\n';
  }
  return padded;
}

}  // namespace

Compiled compile(std::string_view ir, std::string_view chip, std::string_view passes) {
  const std::string assembly = pad_double_branches(settle_products(pad_long_products(
      call("compile", llvm().generate, ir, checked_chip(chip).c_str(), std::string(passes).c_str())[0]
          .bytes)));
  return {assemble(assembly, chip), assembly};
}

std::string assemble(std::string_view assembly, std::string_view chip) {
  const std::string object = call("assemble", llvm().assemble, assembly, checked_chip(chip).c_str())[0].bytes;
  // The linker works on temporary files.
  const DelayedSignals delayed;
  return call("link", llvm().link, object)[0].bytes;
}

std::vector<Instruction> disassemble(const CodeObject& object) {
  std::vector<Instruction> instructions;
  for (const Section& section : object.sections()) {
    if (!section.executable) continue;
    for (Piece& piece : call("disassemble", llvm().disassemble, object.contents(section), section.address,
                             object.chip().c_str())) {
      instructions.push_back({piece.address, static_cast<int>(piece.number), std::move(piece.bytes)});
    }
  }
  std::ranges::sort(instructions, {}, &Instruction::address);
  return instructions;
}

std::vector<LineRow> read_lines(const CodeObject& object) {
  std::vector<LineRow> rows;
  for (Piece& piece : call("read the line table", llvm().read_lines, object.bytes())) {
    rows.push_back({piece.address, std::move(piece.bytes), static_cast<int>(piece.number)});
  }
  // Where one stretch ends at the start of another, the start must come last.
  std::ranges::stable_sort(rows, {},
                           [](const LineRow& row) { return std::pair(row.address, row.line != 0); });
  return rows;
}

const LineRow* line_at(const std::vector<LineRow>& rows, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(rows, address, {}, &LineRow::address);
  return after == rows.begin() || after[-1].line == 0 ? nullptr : &after[-1];
}

bool has_toolchain() { return component().functions != nullptr; }

std::string llvm_version() { return llvm().llvm_version; }

}  // namespace swell::amdgpu
