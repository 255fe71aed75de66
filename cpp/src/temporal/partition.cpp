#include "temporal/partition.hpp"

#include <algorithm>
#include <tuple>

#include "distribution/program.hpp"
#include "kernels/slice.hpp"

namespace bayesweave::temporal {
namespace {

/// Starts with every Gaussian node linear and nothing needed, and gives way until all agree.
class Partitioner {
 public:
  Partitioner(const SliceModel& model, Treatment treatment, Partition& partition)
      : model_(model), treatment_(treatment), partition_(partition) {
    partition.is_linear.resize(model.size());
    partition.is_early.resize(model.size());
    partition.is_needed.assign(model.slot_count(), treatment >= Treatment::Guided);
    for (NodeId node = model.first; node < model.size(); ++node) {
      partition.is_linear[node] =
          treatment != Treatment::Blind && std::ranges::all_of(model.networks, [&](auto& network) {
            return is_gaussian(*network.node(node).conditional);
          });
    }
  }

  void run() {
    while (find_needed() || (treatment_ != Treatment::Exact && (drop_isolated() || drop_early()))) {
    }
    for (std::size_t slot = 0; slot < model_.carried_slots(); ++slot) {
      const int present = model_.present[slot];
      if (is_linked_[slot]) {
        partition_.kept.push_back(static_cast<int>(slot));
      } else if (partition_.is_needed[present] || !partition_.is_linear[model_.node_of[present]]) {
        partition_.valued.push_back(static_cast<int>(slot));
      }
    }
    // A component of a vector regresses on more of the others than they do.
    std::ranges::sort(partition_.kept, std::greater(), [&](int previous) {
      const int slot = model_.present[previous];
      const NodeId node = model_.node_of[slot];
      const auto& slopes = partition_.regressions[1][slot].mean.slopes;
      return std::tuple(node, std::distance(slopes.lower_bound(model_.slots[node]), slopes.end()),
                        slot);
    });
  }

 private:
  /// Known inputs are roots, and measurements have parents in their own step. A state has neither.
  int chance_of_being_observed(int slot) const {
    const auto& parents = model_.networks[1].node(model_.node_of[model_.present[slot]]).parents;
    return parents.empty() ? 2 : std::ranges::max(parents) >= model_.first ? 1 : 0;
  }

  template <class Visit>
  void for_each_input(const Network& network, const Conditional& conditional,
                      const Visit& visit) const {
    for (const auto& option : conditional.cases) for_each_input(network, *option, visit);
    const Program program(conditional.parameters);
    for (std::size_t step = 0; step < program.size(); ++step) {
      const Term& term = program.term(step);
      if (term.operation != Operation::Component) continue;
      visit(model_.slots[network.id(*term.variable)] + term.component);
    }
  }

  /// Each of these three returns whether it changed anything.
  bool find_needed() {
    const std::vector<bool> before = partition_.is_needed;
    const auto need = [&](int slot) { partition_.is_needed[model_.present[slot]] = true; };
    is_linked_.assign(model_.slot_count(), false);
    is_awaited_.assign(model_.size(), false);
    for (int kind = 0; kind < 2; ++kind) {
      const Network& network = model_.networks[kind];
      partition_.regressions[kind].assign(model_.slot_count(), {});
      for (NodeId node = model_.first; node < model_.size(); ++node) {
        if (partition_.is_linear[node]) {
          std::ranges::for_each(regress_node(kind, node), need);
        } else {
          for_each_input(network, *network.node(node).conditional, need);
        }
      }
    }
    return partition_.is_needed != before;
  }

  /// Returns the slots that the node is not linear in.
  std::set<int> regress_node(int kind, NodeId node) {
    const Network& network = model_.networks[kind];
    const auto slot_of = [&](const Term& term) {
      const NodeId parent = network.id(*term.variable);
      const int slot = model_.slots[parent] + term.component;
      const int present = model_.present[slot];
      const bool is_known = !partition_.is_linear[model_.node_of[present]] ||
                            (parent < model_.first && partition_.is_needed[present]);
      return is_known ? -1 : slot;
    };
    Unknowns unknowns{slot_of, [&](int slot) { return chance_of_being_observed(slot); }, {}};
    int own = model_.slots[node];
    for (Regression& row : regress(*network.node(node).conditional, own, unknowns)) {
      for (const auto& [slot, slope] : row.mean.slopes) {
        if (model_.node_of[slot] == node) continue;
        is_linked_[own] = is_linked_[slot] = is_linked_[model_.present[slot]] = true;
      }
      partition_.regressions[kind][own++] = std::move(row);
    }
    for (const NodeId parent : network.node(node).parents) {
      if (!partition_.is_linear[parent]) is_awaited_[parent] = true;
    }
    for (const int slot : unknowns.nonlinear) is_awaited_[model_.node_of[slot]] = true;
    return std::move(unknowns.nonlinear);
  }

  bool is_linked(NodeId node) const {
    return std::any_of(is_linked_.begin() + model_.slots[node],
                       is_linked_.begin() + model_.slots[node + 1], std::identity());
  }

  /// A node that is linear in no other, and that none is linear in, is cheaper to draw on its own.
  bool drop_isolated() {
    return drop([&](NodeId node) { return !is_linked(node); });
  }

  /// What a linear node must know comes before all of them, and so do its ancestors.
  bool drop_early() {
    partition_.is_early = is_awaited_;
    for (NodeId node = model_.size(); node-- > model_.first;) {
      for (const Network& network : model_.networks) {
        for (const NodeId parent : network.node(node).parents) {
          partition_.is_early[parent] = partition_.is_early[parent] || partition_.is_early[node];
        }
      }
    }
    return drop([&](NodeId node) -> bool { return partition_.is_early[node]; });
  }

  template <class Test>
  bool drop(const Test& test) {
    const std::vector<bool> before = partition_.is_linear;
    for (NodeId node = model_.first; node < model_.size(); ++node) {
      if (test(node)) partition_.is_linear[node] = false;
    }
    return partition_.is_linear != before;
  }

  const SliceModel& model_;
  Treatment treatment_;
  Partition& partition_;
  /// By slot: whether it is at either end of a linear arc.
  std::vector<bool> is_linked_;
  /// By node: whether a linear node needs its value.
  std::vector<bool> is_awaited_;
};

}  // namespace

Partition::Partition(const SliceModel& model, Treatment treatment) {
  Partitioner(model, treatment, *this).run();
  for (std::size_t slot = 0; slot < model.slot_count(); ++slot) {
    for (const auto& rows : regressions) {
      const bool may_be_exact = rows[slot].variance.constant().value_or(0) == 0;
      if (is_linear[model.node_of[slot]] && may_be_exact) tail = 1 + kernels::kShadows;
    }
  }
}

std::size_t Partition::belief_size() const { return kernels::belief_size(kept.size(), tail); }

}  // namespace bayesweave::temporal
