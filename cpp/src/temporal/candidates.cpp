#include "temporal/candidates.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "kernels/columns.hpp"
#include "temporal/emission.hpp"
#include "temporal/engine.hpp"

namespace bayesweave::temporal {
namespace {

/// Past this much memory in one step, each takes so long that particles serve better.
constexpr std::size_t kMostBytes = std::size_t{1} << 29U;

std::uint64_t extended(std::uint64_t key, int state) {
  return ((key ^ (key >> 32U)) * 0x9E3779B97F4A7C15) + state + 1;
}

}  // namespace

Candidates::Candidates(const SliceModel& model, Partition exact)
    : partition(std::move(exact)),
      lanes(model, partition),
      model_(model),
      most_lanes_(std::max<std::size_t>(
          1, kMostBytes / sizeof(double) /
                 (model.slot_count() + model.summary_size() + 2 * partition.belief_size()))),
      states_(model.size()) {
  for (NodeId node = model.first; node < model.size(); ++node) {
    const auto first = partition.is_needed.begin() + model.slots[node];
    if (model.variable(node).is_discrete()) {
      discrete.push_back(node);
    } else if (!partition.is_linear[node]) {
      others_.push_back(node);
    } else if (std::any_of(first, first + model.width(node), std::identity())) {
      needed_.push_back(node);
    }
  }
  for (int kind = 0; kind < 2; ++kind) {
    log_tables_[kind].resize(model.size());
    for (const NodeId node : discrete) {
      const auto& table = model.networks[kind].node(node).table;
      if (!table) continue;
      for (const double entry : *table) log_tables_[kind][node].push_back(std::log(entry));
    }
  }
}

void Candidates::check_observed(Seen seen) const {
  const auto refuse = [&](NodeId node, const char* cause) {
    throw ModelError(concat("'", model_.variable(node).name, "' is not observed, and ", cause,
                            ", so there is no exact filter; use ParticleFilter"));
  };
  for (const NodeId node : needed_) {
    for (int slot = model_.slots[node]; slot < model_.slots[node + 1]; ++slot) {
      if (partition.is_needed[slot] && std::isnan(seen[slot])) {
        refuse(node, "some node is not linear Gaussian in it");
      }
    }
  }
  for (const NodeId node : others_) {
    const int count = model_.count_seen(node, seen);
    if (count < model_.width(node) && (count > 0 || model_.has_children[node])) {
      refuse(node, "it is not Gaussian");
    }
  }
}

std::uint64_t Candidates::key_of(const FilterState& state, std::size_t hypothesis) const {
  std::uint64_t key = 0;
  for (std::size_t at = 0; at < partition.valued.size(); ++at) {
    if (!model_.variable(model_.node_of[partition.valued[at]]).is_discrete()) continue;
    key = extended(key, static_cast<int>(state.values[at * state.log_weights.size() + hypothesis]));
  }
  return key;
}

void Candidates::add_lanes(std::uint32_t parent, double log_weight) {
  std::uint64_t key = 0;
  for (const NodeId node : model_.carried) {
    if (model_.variable(node).is_discrete()) key = extended(key, states_[node]);
  }
  const auto own = std::ranges::equal_range(keys_, key);
  for (std::size_t at = 0; at < (keys_.empty() ? 1 : own.size()); ++at) {
    if (size() == most_lanes_) {
      throw TooLarge(concat("one step has more than ", most_lanes_,
                            " combinations of components and discrete states; use fewer "
                            "components, or ParticleFilter"));
    }
    parents.push_back(parent);
    futures.push_back(own.begin() - keys_.begin() + at);
    log_weights.push_back(log_weight);
    for (const NodeId node : discrete) codes_.push_back(states_[node]);
    if (size() % 4096 == 0) check_interrupt();
  }
}

void Candidates::branch(int kind, Seen seen, std::size_t depth, std::uint32_t parent,
                        double log_weight) {
  if (depth == discrete.size()) return add_lanes(parent, log_weight);
  const NodeId node = discrete[depth];
  const int count = model_.variable(node).state_count();
  const double* row = nullptr;
  if (const auto& table = log_tables_[kind][node]; !table.empty()) {
    std::size_t index = 0;
    for (const NodeId given : model_.networks[kind].node(node).selectors) {
      index = index * model_.variable(given).state_count() + states_[given];
    }
    row = &table[index * count];
  }
  const double code = seen[model_.slots[node]];
  const int first = std::isnan(code) ? 0 : static_cast<int>(code);
  for (int state = first; state < (std::isnan(code) ? count : first + 1); ++state) {
    states_[node] = static_cast<StateCode>(state);
    const double own = row == nullptr ? 0 : row[state];
    if (own > kDead) branch(kind, seen, depth + 1, parent, log_weight + own);
  }
}

void Candidates::list(const FilterState& before, Seen seen, std::span<const std::uint64_t> keys) {
  check_observed(seen);
  keys_ = keys;
  futures.clear();
  const int kind = SliceModel::kind_at(before.time);
  parents.clear();
  log_weights.clear();
  codes_.clear();
  const std::size_t count = before.log_weights.size();
  if (count == 0) branch(kind, seen, 0, 0, 0);
  for (std::uint32_t parent = 0; parent < count; ++parent) {
    for (std::size_t at = 0; at < partition.valued.size(); ++at) {
      const NodeId node = model_.node_of[partition.valued[at]];
      if (model_.variable(node).is_discrete()) states_[node] = before.values[at * count + parent];
    }
    if (before.log_weights[parent] > kDead)
      branch(kind, seen, 0, parent, before.log_weights[parent]);
  }
  if (parents.empty()) refuse_observation(model_, seen, before.time);

  lanes.begin(before.time, size());
  Block& block = lanes.block();
  std::ranges::copy(log_weights, block.log_weights());
  lanes.load(before, parents.data());
  for (std::size_t at = 0; at < discrete.size(); ++at) {
    StateCode* const column = block.codes(discrete[at]);
    for (std::size_t lane = 0; lane < size(); ++lane) {
      column[lane] = codes_[lane * discrete.size() + at];
    }
  }
  for (const NodeId node : needed_) lanes.observe(node, seen);
  bool is_weighed = false;
  for (NodeId node = model_.first; node < model_.size(); ++node) {
    if (partition.is_linear[node] || !log_tables_[kind][node].empty()) continue;
    if (!model_.variable(node).is_discrete() && model_.count_seen(node, seen) == 0) continue;
    lanes.observe(node, seen);
    lanes.weigh(node);
    is_weighed = true;
  }
  if (is_weighed && *std::max_element(block.log_weights(), block.log_weights() + size()) == kDead) {
    refuse_observation(model_, seen, before.time);
  }
  lanes.gaussians().evaluate(block);
}

void Candidates::find_ranks(const FilterState& before) {
  masses_.clear();
  lanes.block().swap_point_masses(masses_);
  masses_.resize(size());
  const double* const more_masses = lanes.gaussians().point_masses();
  ranks.resize(size());
  for (std::size_t lane = 0; lane < size(); ++lane) {
    ranks[lane] = (before.time == 0 ? 0 : before.ranks[parents[lane]]) + masses_[lane] +
                  (more_masses == nullptr ? 0 : more_masses[lane]);
  }
}

double Candidates::weigh(const FilterState& before, Seen seen, double* beliefs,
                         GaussianPart::Request request) {
  Block& block = lanes.block();
  lanes.gaussians().advance(block, seen, beliefs_of(before), beliefs, request);
  const double* const found = block.log_weights();
  if (size() == 1 && *found > kDead) {
    log_weights[0] = 0;
    ranks.assign(1, 0);
    probabilities.assign(1, 1);
    return *found;
  }
  find_ranks(before);
  double top = kDead;
  for (std::size_t lane = 0; lane < size(); ++lane) {
    if (found[lane] > kDead) top = std::max(top, ranks[lane]);
  }
  if (top == kDead) refuse_observation(model_, seen, before.time);
  probabilities.resize(size());
  for (std::size_t lane = 0; lane < size(); ++lane) {
    ranks[lane] -= top;
    probabilities[lane] = ranks[lane] == 0 ? found[lane] : kDead;
  }
  const auto& columns = kernels::active<kernels::Columns>();
  const double shift = columns.largest(probabilities.data(), size());
  const double total =
      columns.to_weights(probabilities.data(), shift, size(), probabilities.data()).weight;
  const double log_total = shift + std::log(total);
  for (std::size_t lane = 0; lane < size(); ++lane) {
    log_weights[lane] = found[lane] - log_total;
    probabilities[lane] /= total;
  }
  return log_total;
}

void Candidates::describe(Seen seen, double* summary) {
  lanes.describe(seen, probabilities.data(), 1, summary);
  for (const NodeId node : others_) {
    if (model_.count_seen(node, seen) > 0) continue;
    describe_family(lanes.network(), node, lanes.block(), probabilities.data(),
                    summary + model_.offset(node));
  }
}

}  // namespace bayesweave::temporal
