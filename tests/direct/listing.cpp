#include "listing.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <sstream>

namespace swell::test {
namespace {

using namespace backend::direct;

Operand parse_operand(const std::string& text, Code& code, std::map<std::string, int>& ids) {
  const std::map<std::string, Operand> special = {
      {"vcc", kVcc}, {"m0", kM0}, {"exec", kExec}, {"scc", kScc}, {"off", {}}};
  if (special.contains(text)) return special.at(text);
  if (std::isalpha(text[0]) == 0) return constant(std::stoll(text, nullptr, 0));
  const char letter = static_cast<char>(std::tolower(text[0]));
  Operand operand{letter == 's' ? File::scalar : letter == 'v' ? File::vector : File::accumulator};
  const std::size_t bracket = text.find('[');
  if (bracket != std::string::npos) {
    operand.first = std::stoi(text.substr(bracket + 1));
    operand.count = std::stoi(text.substr(text.find(':') + 1)) - operand.first + 1;
  }
  if (letter == text[0]) {
    if (bracket == std::string::npos) operand.first = std::stoi(text.substr(1));
    return operand;
  }
  const auto [entry, is_new] = ids.try_emplace(text.substr(0, bracket), ids.size());
  if (is_new) code.add_register(operand.file);
  operand.id = entry->second;
  code.registers[operand.id].words =
      std::max(code.registers[operand.id].words, operand.first + operand.count);
  return operand;
}

}  // namespace

Code parse_code(const Lines& lines) {
  Code code{{make("entry")}};
  std::map<std::string, int> ids;
  for (std::string line : lines) {
    std::ranges::replace(line, ',', ' ');
    const std::size_t bar = line.find('|');
    std::istringstream words(line.substr(0, bar));
    Operands results, sources;
    std::string name;
    for (std::string word; line.find(" = ") != std::string::npos && words >> word && word != "=";)
      results.push_back(parse_operand(word, code, ids));
    words >> name;
    for (std::string word; words >> word;) sources.push_back(parse_operand(word, code, ids));
    Instruction made = make(name, results, sources, bar == std::string::npos ? "" : line.substr(bar + 1));
    if (made.unit == Unit::mark || made.unit == Unit::branch || made.unit == Unit::wait)
      made = numbered(name, sources.empty() ? 0 : static_cast<int>(sources[0].bits));
    if (made.unit == Unit::matrix) made.results[0].either_file = made.sources[2].either_file = true;
    code.instructions.push_back(made);
  }
  return code;
}

Lines lines_of(const Code& code) {
  Lines lines;
  for (const Instruction& instruction : std::span(code.instructions).subspan(1))
    lines.push_back(to_string(instruction));
  return lines;
}

Lines instructions_in(const std::string& assembly) {
  Lines lines;
  std::istringstream text(assembly.substr(0, assembly.find(".Lend:")));
  for (std::string line; std::getline(text, line);) {
    line = line.substr(0, line.find(';'));
    if (line.size() > 2 && line.starts_with("  ") && std::isalpha(line[2]) != 0)
      lines.push_back(line.substr(2, line.find_last_not_of(' ') - 1));
  }
  return lines;
}

Lines starting_with(const Lines& lines, std::string_view start) {
  Lines found;
  std::ranges::copy_if(lines, std::back_inserter(found),
                       [&](const std::string& line) { return line.starts_with(start); });
  return found;
}

}  // namespace swell::test
