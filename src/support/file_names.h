#pragma once

#include <string_view>

namespace swell {

/// A copy of `name` that lasts as long as the process, as a Location needs. Equal names share one copy.
std::string_view lasting_file_name(std::string_view name);

}  // namespace swell
