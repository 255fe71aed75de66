// Generalised arc consistency over the zeros of tables.

#include "exact/zeros.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"

namespace bayesweave {
namespace {

/// A flag for each state of each node.
class StateFlags {
 public:
  StateFlags(std::span<const std::int32_t> states, std::uint8_t value) : first_(states.size() + 1) {
    std::inclusive_scan(states.begin(), states.end(), first_.begin() + 1, std::plus<std::size_t>());
    flags_.assign(first_.back(), value);
  }

  std::span<std::uint8_t> operator[](NodeId node) {
    return std::span(flags_).subspan(first_[node], first_[node + 1] - first_[node]);
  }

 private:
  std::vector<std::size_t> first_;
  std::vector<std::uint8_t> flags_;
};

/// Sets `supported` for the states of `family` that occur in an allowed entry above zero.
void find_support(std::span<const NodeId> family, std::span<const double> table,
                  StateFlags& allowed, StateFlags& supported) {
  for (const NodeId node : family) std::ranges::fill(supported[node], 0);
  std::vector<std::size_t> states(family.size());
  for (const double probability : table) {
    bool possible = probability > 0;
    for (std::size_t i = 0; possible && i < family.size(); ++i) {
      possible = allowed[family[i]][states[i]] != 0;
    }
    for (std::size_t i = 0; possible && i < family.size(); ++i) supported[family[i]][states[i]] = 1;
    for (std::size_t i = family.size(); i-- > 0;) {
      if (++states[i] < allowed[family[i]].size()) break;
      states[i] = 0;
    }
  }
}

}  // namespace

void propagate_zeros(const ExactModel& model, std::span<const NodeId> nodes,
                     const Findings& findings) {
  StateFlags allowed(model.states, 1);
  for (const Finding& finding : findings) {
    for (int state = 0; state < model.states[finding.node]; ++state) {
      allowed[finding.node][state] = finding.kind == Finding::Kind::State
                                         ? state == finding.state
                                         : finding.numbers[state] > 0;
    }
  }
  Lists families;
  for (const NodeId node : nodes) {
    std::vector<NodeId> family = model.nodes[node].selectors;
    family.push_back(node);
    families.push_back(family);
  }
  const Lists tables_of = families.transposed(model.dag.size());
  StateFlags supported(model.states, 0);
  std::deque<std::int32_t> queue(nodes.size());
  std::iota(queue.begin(), queue.end(), 0);
  std::vector<std::uint8_t> queued(nodes.size(), 1);
  for (; !queue.empty(); queued[queue.front()] = 0, queue.pop_front()) {
    check_interrupt();
    const NodeId owner = nodes[queue.front()];
    const auto family = families[queue.front()];
    find_support(family, *model.nodes[owner].table, allowed, supported);
    if (std::ranges::max(supported[owner]) == 0) {
      throw ImpossibleEvidence(concat("the evidence has probability zero: no state of '",
                                      model.nodes[owner].variable->name, "' agrees with it"));
    }
    for (const NodeId node : family) {
      if (std::ranges::equal(allowed[node], supported[node])) continue;
      std::ranges::copy(supported[node], allowed[node].begin());
      for (const std::int32_t table : tables_of[node]) {
        if (std::exchange(queued[table], 1) == 0) queue.push_back(table);
      }
    }
  }
}

}  // namespace bayesweave
