#pragma once

#include <functional>

#include "bayesweave/distribution/expression.hpp"

namespace bayesweave {

/// Null for a leaf that stays. A definition must outlive the rewriting.
using Definitions = std::function<const Expression*(const Term& leaf)>;
using Rebuilder = std::function<Expression(const Expression& old, Expressions operands)>;

/// Makes expressions anew from the leaves up, each shared term once. A leaf with a definition
/// becomes that, itself rewritten; any other term is rebuilt from its new operands.
Expressions rewrite(std::span<const Expression> expressions, const Rebuilder& rebuilder,
                    const Definitions& definitions = {});

}  // namespace bayesweave
