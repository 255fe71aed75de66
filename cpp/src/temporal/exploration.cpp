#include "temporal/exploration.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

namespace bayesweave::temporal {
namespace {

/// The most particles that explore in a step, as a share.
constexpr double kExplorers = 0.04;

/// Each of these is empty if no possible choice can have less than its part of `share`.
std::optional<Conditional> floored_table(const Network& network, const Node& node, double share) {
  const std::size_t states = node.variable->state_count();
  const auto is_rare = [least = share / states](double p) { return 0 < p && p < least; };
  if (std::ranges::none_of(*node.table, is_rare)) return {};
  std::vector<double> table = *node.table;
  std::ranges::replace_if(table, is_rare, share / states);
  for (auto row = table.begin(); row != table.end(); row += states) {
    const double total = std::accumulate(row, row + states, 0.0);
    std::for_each(row, row + states, [&](double& entry) { entry /= total; });
  }
  std::vector<Handle> given;
  given.reserve(node.selectors.size());
  for (const NodeId parent : node.selectors) given.emplace_back(network.node(parent).variable);
  return categorical(node.variable->states, std::move(table), std::move(given));
}

/// These two return whether they changed anything.
bool floor_chances(Expressions& chances, double share) {
  const double least = share / chances.size();
  const auto may_be_rare = [&](const Expression& chance) {
    const double value = chance.constant().value_or(least / 2);
    return 0 < value && value < least;
  };
  if (chances.back().term().is_boolean || std::ranges::none_of(chances, may_be_rare)) return false;
  for (Expression& chance : chances) chance = (1 - share) * chance + least;
  return true;
}

bool floor_logits(Expressions& logits, double share) {
  const Expression top = std::accumulate(logits.begin() + 1, logits.end(), logits[0], maximum);
  const Expression least = top + std::log(share / logits.size());
  for (Expression& logit : logits) logit = maximum(logit, least);
  return true;
}

std::optional<Conditional> floored(Conditional own, double share) {
  bool is_changed = false;
  for (auto& option : own.cases) {
    if (auto changed = floored(*option, share)) {
      option = std::make_shared<const Conditional>(std::move(*changed));
      is_changed = true;
    }
  }
  const auto keep_out = [&](Expression& value, const Expression& is_rare, const Expression& edge) {
    value = where(is_rare, edge, value);
    is_changed |= is_rare.constant() != 0.0;
  };
  Expressions& parameters = own.parameters;
  if (own.family == Family::Poisson) {
    Expression& rate = parameters[0];
    keep_out(rate, (rate > 0) & (rate < share), share);
  }
  if (own.family == Family::Binomial) {
    const Expression p = parameters[1], least = share / maximum(parameters[0], 1);
    keep_out(parameters[1], (p > 0) & (p < least), least);
    keep_out(parameters[1], (p < 1) & (p > 1 - least), 1 - least);
  }
  if (own.family == Family::Mixture || (own.family == Family::Categorical && !parameters.empty())) {
    is_changed |= (own.form == Form::Logits ? floor_logits : floor_chances)(parameters, share);
  }
  return is_changed ? std::optional(std::move(own)) : std::nullopt;
}

}  // namespace

Exploration::Exploration(const SliceModel& model) {
  for (int kind = 0; kind < 2; ++kind) {
    const Network& network = model.networks[kind];
    is_changed[kind].resize(model.size());
    const auto changes = [&](double share) {
      std::vector<std::pair<std::string, Conditional>> found;
      for (NodeId id = model.first; id < model.size(); ++id) {
        if (!model.has_children[id]) continue;
        const Node& node = network.node(id);
        auto own =
            node.table ? floored_table(network, node, share) : floored(*node.conditional, share);
        is_changed[kind][id] = own.has_value();
        if (own) found.emplace_back(node.variable->name, std::move(*own));
      }
      return found;
    };
    auto found = changes(kExplorers);
    if (found.size() > 1) found = changes(kExplorers / found.size());
    networks[kind] = found.empty() ? network : network.intervene(found);
    changes_any |= !found.empty();
  }
}

}  // namespace bayesweave::temporal
