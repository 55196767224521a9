#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "runtime/journal.h"

namespace swell::runtime {

/// Puts together the tiles that a launch printed, and writes them or gives them to the thread's Capture. What
/// passed a capacity is then stated in the text, or for a Capture given as the error to throw. `has_ended` is
/// false after a simulator's fault.
std::optional<Error> deliver_prints(const ir::Function& function, const Journal& journal, bool has_ended);

/// Runs `work`, in which the text of this thread's launches goes to `write` and not to standard output.
void redirect_prints(const std::function<void(std::string_view)>& write, const std::function<void()>& work);

}  // namespace swell::runtime
