#include "distribution/rewrite.hpp"

#include <unordered_map>

namespace bayesweave {

Expressions rewrite(std::span<const Expression> expressions, const Rebuilder& rebuilder,
                    const Definitions& definitions) {
  std::unordered_map<const Term*, Expression> done;
  std::vector<const Expression*> pending;
  Expressions results;
  for (const Expression& root : expressions) {
    for (pending.push_back(&root); !pending.empty();) {
      const Expression& current = *pending.back();
      const Term& term = current.term();
      if (done.contains(&term)) {
        pending.pop_back();
        continue;
      }
      const Expression* defined = term.variable && definitions ? definitions(term) : nullptr;
      const auto parts = defined ? std::span(defined, 1) : std::span(term.operands);
      Expressions operands;
      for (const Expression& part : parts) {
        if (const auto found = done.find(&part.term()); found != done.end()) {
          operands.push_back(found->second);
        } else {
          pending.push_back(&part);
        }
      }
      if (operands.size() < parts.size()) continue;
      done.emplace(&term, defined ? operands[0] : rebuilder(current, std::move(operands)));
    }
    results.push_back(done.at(&root.term()));
  }
  return results;
}

}  // namespace bayesweave
