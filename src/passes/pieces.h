#pragma once

#include <map>

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// A piece of a divided tile: its number along each divided dimension that the tile has.
using Piece = std::map<int, std::int64_t>;

/// One number for a piece, as operations carry it.
int piece_number(const ir::Function& function, const Piece& piece);

/// The piece with that number, along every dimension.
Piece piece_of(const ir::Function& function, int number);

/// Where the schedule's phases first name a piece of work. `cut` is its piece of a cut, or -1 for all of
/// those.
struct Place {
  int phase = 0, ahead = 0;
};
Place place_of(const ir::Function& function, const lang::Directives& schedule, Work::Kind kind,
               const std::string& tensor, int piece, int cut = -1);

}  // namespace swell::passes
