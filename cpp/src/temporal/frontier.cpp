#include "temporal/frontier.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/runtime.hpp"

namespace bayesweave::temporal {
namespace {

using Factor = Frontier::Factor;
using Scope = Frontier::Scope;

/// What an entry of a table takes, in both kinds of number, forward and back.
constexpr double kEntryBytes = 96;
/// A table is taken entry by entry if at most one in this many is not zero.
constexpr std::size_t kSparse = 8;

Scope joined(Scope one, const Scope& other) {
  one.insert(one.end(), other.begin(), other.end());
  std::ranges::sort(one);
  one.erase(std::unique(one.begin(), one.end()), one.end());
  return one;
}

double entries(const SliceModel& model, const Scope& scope) {
  double size = 1;
  for (const NodeId node : scope) size *= model.variable(node).state_count();
  return size;
}

std::vector<Factor> factors_of(const SliceModel& model, const Network& network) {
  std::vector<bool> is_inner(model.size());
  for (const NodeId node : model.carried) is_inner[node] = true;
  // Each continuous node is led by the first of those that it is connected to.
  std::vector<NodeId> leaders(model.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](NodeId node) {
    while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
    return node;
  };
  for (NodeId node = model.first; node < model.size(); ++node) {
    for (const NodeId parent : network.node(node).parents) {
      is_inner[parent] = true;
      if (model.variable(parent).is_discrete()) continue;
      const auto [low, high] = std::minmax({leader(node), leader(parent)});
      leaders[high] = low;
    }
  }
  std::vector<Factor> factors(model.size());
  for (NodeId node = model.first; node < model.size(); ++node) {
    const Scope& selectors = network.node(node).selectors;
    Factor& factor = factors[leader(node)];
    factor.nodes.push_back(node);
    if (model.variable(node).is_discrete()) {
      factor.kind = is_inner[node] ? Factor::Kind::Inner : Factor::Kind::Leaf;
      factor.scope = selectors;
      if (is_inner[node]) factor.scope.push_back(node);
    } else {
      factor.kind = Factor::Kind::Emission;
      factor.scope = joined(factor.scope, selectors);
    }
  }
  std::erase_if(factors, [](const Factor& factor) { return factor.nodes.empty(); });
  return factors;
}

}  // namespace

// Of the factors whose parents are in the table, the next is the one that leaves it smallest.
Frontier::Frontier(const SliceModel& model, int kind) : tables(1), model_(model) {
  std::vector<Factor> waiting = factors_of(model, model.networks[kind]);
  std::vector<int> uses(model.size());
  for (const NodeId node : model.carried) ++uses[node];
  for (const Factor& factor : waiting) {
    for (const NodeId node : factor.scope) ++uses[node];
  }
  for (NodeId node = 0; kind == 1 && node < model.first; ++node) tables[0].push_back(node);
  std::vector<bool> is_made(model.size());
  std::fill_n(is_made.begin(), model.first, true);

  double total = entries(model, tables[0]);
  while (!waiting.empty()) {
    const auto growth = [&](const Factor& factor) {
      double ratio = 1;
      for (const NodeId node : factor.scope) {
        const bool is_own = node == factor.nodes[0];
        if (!is_own && !is_made[node]) return HUGE_VAL;
        if (is_own) ratio *= model.variable(node).state_count();
        if (uses[node] == 1) ratio /= model.variable(node).state_count();
      }
      return ratio;
    };
    const auto next = std::ranges::min_element(waiting, {}, growth);
    Scope after = joined(tables.back(), next->scope);
    total += entries(model, after);
    if (total * kEntryBytes > usable_memory() / 2.0 || total >= 0x1p32) {
      throw TooLarge(concat("an exact step over these discrete variables takes at least ",
                            describe_bytes(total * kEntryBytes), "; use ParticleFilter"));
    }
    for (const NodeId node : next->scope) --uses[node];
    std::erase_if(after, [&](NodeId node) { return uses[node] == 0; });
    is_made[next->nodes[0]] = true;
    link(std::move(*next), std::move(after));
    if (Link& last = links.back(); last.factor.kind == Factor::Kind::Inner)
      list_entries(last, *model.networks[kind].node(last.factor.nodes[0]).table);
    waiting.erase(next);
    check_interrupt();
  }
  ending.resize(tables.size());
  for (std::size_t at = 0; at < tables.size(); ++at) {
    offsets.push_back(offsets.back() + size(tables[at]));
    for (const NodeId node : tables[at]) {
      const bool goes_on = at < links.size() && std::ranges::binary_search(tables[at + 1], node);
      if (node >= model.first && !goes_on) ending[at].push_back(node);
    }
  }
}

std::size_t Frontier::size(const Scope& scope) const {
  return static_cast<std::size_t>(entries(model_, scope));
}

void Frontier::link(Factor factor, Scope after) {
  Scope axes = joined(tables.back(), factor.scope);
  std::erase_if(axes, [&](NodeId node) { return model_.variable(node).state_count() == 1; });
  const Scope own = factor.kind == Factor::Kind::Inner ? factor.nodes : Scope{};
  const Scope* const views[kViews] = {&tables.back(), &factor.scope, &after, &own};
  std::vector<std::size_t> strides(kViews * axes.size());
  for (int view = 0; view < kViews; ++view) {
    std::size_t stride = 1;
    for (auto node = views[view]->rbegin(); node != views[view]->rend(); ++node) {
      const auto axis = std::ranges::find(axes, *node);
      if (axis != axes.end()) strides[view * axes.size() + (axis - axes.begin())] = stride;
      stride *= model_.variable(*node).state_count();
    }
  }
  std::vector<std::uint32_t> sizes;
  sizes.reserve(axes.size());
  for (const NodeId node : axes) sizes.push_back(model_.variable(node).state_count());
  const kernels::Tiling tiling = kernels::plan_tiling(sizes, strides, kViews, 0, memory_);
  links.push_back({std::move(factor), std::move(axes), std::move(strides), tiling});
  tables.push_back(std::move(after));
}

void Frontier::list_entries(Link& link, std::span<const double> table) const {
  if ((table.size() - std::ranges::count(table, 0.0)) * kSparse > table.size()) return;
  const std::size_t count = link.axes.size();
  std::vector<int> states(count);
  std::array<std::uint32_t, kViews> places{};
  for (std::size_t left = size(link.axes); left > 0; --left) {
    if (table[places[kFactor]] > 0) link.entries.push_back(places);
    for (std::size_t axis = count; axis-- > 0;) {
      const bool wraps = ++states[axis] == model_.variable(link.axes[axis]).state_count();
      const std::size_t move = wraps ? 1 - std::exchange(states[axis], 0) : 1;
      for (int view = 0; view < kViews; ++view)
        places[view] += move * link.strides[view * count + axis];
      if (!wraps) break;
    }
  }
}

}  // namespace bayesweave::temporal
