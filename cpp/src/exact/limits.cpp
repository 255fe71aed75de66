#include "exact/limits.hpp"

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {

void refuse_size(double bytes, double memory_limit) {
  throw TooLarge(concat("exact inference needs about ", describe_bytes(bytes),
                        " for this query, and the memory limit is ", describe_bytes(memory_limit),
                        ". Ask for fewer targets, raise memory_limit, or use an approximate "
                        "method: ImportanceSampler, GibbsSampler or BeliefPropagation"));
}

}  // namespace bayesweave
