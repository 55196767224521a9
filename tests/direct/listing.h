#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "backend/direct/stages.h"

namespace swell::test {

using Lines = std::vector<std::string>;

/// Code from lines such as "v[0:3] = ds_read_b128 v4 | offset:16". Capitals name virtual registers, as V1 or
/// S2[0:1], and each is as long as its uses need. Labels, branches and waits take a number: "s_branch 1".
backend::direct::Code parse_code(const Lines& lines);

/// As the assembler would get them.
Lines lines_of(const backend::direct::Code& code);

/// The instructions of a kernel's assembly, without comments.
Lines instructions_in(const std::string& assembly);

/// The lines that start with `start`.
Lines starting_with(const Lines& lines, std::string_view start);

}  // namespace swell::test
