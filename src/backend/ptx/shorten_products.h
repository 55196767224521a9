#pragma once

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::backend::ptx {

/// A product takes as long as it has columns, whether they exist or not. Where those are a balanced
/// dimension, this repeats the products' loop for each of the schedule's lengths, and the launch's share
/// picks one.
void shorten_products(ir::Function& function, const lang::Directives& schedule);

}  // namespace swell::backend::ptx
