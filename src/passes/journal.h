#pragma once

#include <string_view>
#include <vector>

#include "ir/builder.h"

namespace swell::passes {

/// Makes room for `log` in the function's journal, which the first one adds, and gives the log's number.
/// The caller sets its probe, records, lanes and offsets.
int add_log(ir::Function& function, ir::Log log);

/// The journal's number among the buffers. The function has a log.
int journal_of(const ir::Function& function);

/// The address of one of the journal's words.
Expr journal_address(const ir::Function& function, const Expr& word);

/// The value's bits as one u32, or as two with the low one first.
std::vector<ir::ValueId> words_of(ir::Builder& builder, ir::ValueId value);

inline bool same_line(const Location& a, const Location& b) { return a.line == b.line && a.file == b.file; }

/// What an error calls the operation: "print" if it is part of one, and else by its opcode.
std::string_view authors_word(const ir::Function& function, const ir::Op& op);

/// True where `mask`, if there is one, holds and some condition does not.
ir::ValueId violates(ir::Builder& builder, const std::vector<Expr>& conditions, ir::ValueId mask,
                     const std::vector<ir::Axis>& axes = {});

}  // namespace swell::passes
