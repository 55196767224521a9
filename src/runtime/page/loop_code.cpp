// The PTX or assembly of each innermost loop, beside the source lines that it comes from.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "backend/ptx/print.h"
#include "ir/walk.h"
#include "runtime/page/sections.h"
#include "support/text.h"
#include "swell/spelling.h"

namespace swell::runtime::page {
namespace {

namespace fs = std::filesystem;

/// A shorter loop only polls.
constexpr std::size_t kShortestLoop = 4;

struct Instruction {
  std::string text;
  /// As "file:line", or empty.
  std::string location;

  bool is_matrix() const { return text.starts_with("v_mfma") || text.starts_with("wgmma.mma"); }
};

struct Listing {
  std::vector<Instruction> instructions;
  /// From a label to the last branch back to it, as positions.
  std::map<std::size_t, std::size_t> loops;
};

/// Every printer names a new source line in a comment. `lines` are those that the kernel has.
Listing parse(const std::string& code, std::string_view comment,
              const std::map<std::string, Location>& lines) {
  Listing listing;
  std::map<std::string, std::size_t> labels;
  std::string location;
  for (const std::string& line : split(code.substr(0, code.find(".amdhsa_kernel")), '\n')) {
    const std::size_t remark = line.find(comment);
    std::string text(trimmed(line.substr(0, remark)));
    if (remark != std::string::npos) {
      const std::string named(trimmed(line.substr(remark + comment.size())));
      if (lines.contains(named) || text.starts_with(".loc")) location = lines.contains(named) ? named : "";
    }
    if (text.ends_with(':')) labels[text.substr(0, text.size() - 1)] = listing.instructions.size();
    if (text.size() < 2 || text.ends_with(':') || text.starts_with('.')) continue;
    if (text.ends_with(';')) text.pop_back();
    const auto label = labels.find(text.substr(text.rfind(' ') + 1));
    listing.instructions.push_back({text, location});
    if (label != labels.end() && listing.instructions.size() - label->second >= kShortestLoop)
      listing.loops[label->second] = listing.instructions.size();
  }
  return listing;
}

/// The library's files are named from the project's root, which lies above a program that was built there.
std::string source_line(const Location& location) {
  std::error_code ignored;
  fs::path file(location.file);
  for (fs::path folder = fs::read_symlink("/proc/self/exe", ignored);
       !fs::is_regular_file(file, ignored) && folder.has_relative_path(); folder = folder.parent_path()) {
    file = folder.parent_path() / location.file;
  }
  if (!fs::is_regular_file(file, ignored)) return "";
  std::ifstream stream(file);
  std::string text;
  for (int line = 0; line < location.line; ++line) {
    if (!std::getline(stream, text)) return "";
  }
  return std::string(trimmed(text));
}

std::string code_table(std::span<const Instruction> code, const std::map<std::string, Location>& lines) {
  std::string html = "<div class=\"scroll\"><table class=\"code\"><col style=\"width:45%\"><col>\n";
  std::map<std::string, std::string> sources;
  for (std::size_t i = 0; i < code.size();) {
    const std::string& location = code[i].location;
    const auto [source, is_new] = sources.try_emplace(location, "<td>");
    if (is_new && !location.empty()) {
      source->second = fmt::format("<td style=\"border-left:8px solid {}\"><pre>{} <small>{}</small></pre>",
                                   colour(std::ssize(sources)), escaped(source_line(lines.at(location))),
                                   escaped(location));
    }
    html += "<tr>" + source->second + "<td><pre>";
    for (; i < code.size() && code[i].location == location; ++i) {
      const std::string text = escaped(code[i].text);
      html += (code[i].is_matrix() ? "<span class=\"matrix\">" + text + "</span>" : text) + "\n";
    }
    html += "</pre>";
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string loop_code(const Program& program) {
  std::map<std::string, Location> lines;
  ir::walk(program.thread.body, [&](const ir::Op& op) {
    if (op.location.line != 0) lines.emplace(to_string(op.location), op.location);
  });
  const Listing listing = program.code_object ? parse(program.assembly, ";", lines)
                                              : parse(backend::ptx::print(program.thread, true), "//", lines);
  const std::span<const Instruction> all = listing.instructions;
  std::vector<std::span<const Instruction>> loops;
  for (auto loop = listing.loops.begin(); loop != listing.loops.end(); ++loop) {
    const auto is_inside = [&](const auto& other) { return other.second <= loop->second; };
    if (std::none_of(std::next(loop), listing.loops.end(), is_inside))
      loops.push_back(all.subspan(loop->first, loop->second - loop->first));
  }
  const auto products = [](auto code) { return std::ranges::count_if(code, &Instruction::is_matrix); };
  std::ranges::stable_sort(loops, std::greater(),
                           [&](auto code) { return std::pair(products(code), code.size()); });
  std::string html =
      program.code_object ? "" : "<p>This is PTX, which the driver reorders as it compiles it.</p>\n";
  if (loops.empty())
    return html + details(fmt::format("The whole kernel: {} instructions", all.size()),
                          code_table(all, lines), true);
  for (const auto& code : loops) {
    html += details(
        fmt::format("A loop of {} instructions, {} of them matrix instructions", code.size(), products(code)),
        code_table(code, lines), &code == &loops.front());
  }
  return html;
}

}  // namespace swell::runtime::page
