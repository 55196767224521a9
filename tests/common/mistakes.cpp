#include "common/mistakes.h"

#include <cstdlib>

namespace swell::test {

testing::AssertionResult refused(const std::function<void()>& action,
                                 std::initializer_list<std::string_view> words, int line, Location caller) {
  // Compilers differ in which line of a long statement they report.
  constexpr int kStatementLines = 2;
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const Location& at = error.location();
    const bool in_place = line == 0 ? std::abs(at.line - caller.line) <= kStatementLines : at.line == line;
    if (error.kind() != Error::Kind::bad_input || at.file != caller.file || !in_place)
      return testing::AssertionFailure() << "wrong kind or place: " << message;
    for (const std::string_view word : words) {
      if (message.find(word) == std::string_view::npos)
        return testing::AssertionFailure() << "\"" << word << "\" is not in: " << message;
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "no error was thrown";
}

}  // namespace swell::test
