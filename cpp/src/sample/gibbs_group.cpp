#include "sample/gibbs_group.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "distribution/parameters.hpp"
#include "sample/gibbs_block.hpp"

namespace bayesweave {
namespace {

/// Enough chains for their spread to guide a joint proposal, even if fewer are wanted.
constexpr std::size_t kLaneUnit = 8;

std::vector<NodeId> used_nodes(const ChainModel& model) {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < model.network.size(); ++node) {
    if (model.roles[node] != Role::Unused) nodes.push_back(node);
  }
  return nodes;
}

/// The columns in which a node's draws leave what they expect.
std::size_t expected_columns(const ChainModel& model, NodeId id) {
  const Node& node = model.network.node(id);
  const bool is_barren = model.roles[id] == Role::Barren;
  if (model.roles[id] == Role::Gaussian) return node.variable->width();
  if (model.is_target[id] == 0 || (is_barren && node.kind == NodeKind::General)) return 0;
  if (!is_barren && model.roles[id] != Role::Discrete) return 0;
  return std::max(node.variable->state_count(), node.variable->width());
}

class TableDensity : public Density {
 public:
  TableDensity(const ChainModel& model, FactorId factor)
      : logs_(model.factors[factor].logs.data()), axes_(model.axes_of(model.scopes[factor])) {}

  void add(ChainGroup& group, Score& score) const override {
    kernels::active<kernels::Chains>().look_up(logs_, {axes_.data(), axes_.size()}, group.columns,
                                               score.log);
  }

 private:
  const double* logs_;
  std::vector<kernels::TableAxis> axes_;
};

class GeneralDensity : public Density {
 public:
  GeneralDensity(NodeId node, StepPtr step) : node_(node), step_(std::move(step)) {}

  void add(ChainGroup& group, Score& score) const override {
    group.run(*step_, node_);
    const double* logs = group.block.log_weights();
    // An infinite density, at the edge of a support, would hold a chain for ever.
    for (std::size_t lane = 0; lane < group.lanes(); ++lane) {
      score.log[lane] += std::abs(logs[lane]) < -kRuledOut ? logs[lane] : kRuledOut;
    }
    const auto masses = group.block.point_masses();
    for (std::size_t lane = 0; lane < masses.size(); ++lane) score.masses[lane] += masses[lane];
  }

 private:
  NodeId node_;
  StepPtr step_;
};

/// Outside the range the penalty grows with the distance, which leads a chain to it.
class RangeDensity : public Density {
 public:
  explicit RangeDensity(const Finding& range) : range_(range) {}

  void add(ChainGroup& group, Score& score) const override {
    const double* values = group.block.values(range_.node);
    for (std::size_t lane = 0; lane < group.lanes(); ++lane) {
      const double gap =
          std::max(range_.numbers[0] - values[lane], values[lane] - range_.numbers[1]);
      if (gap > 0) score.log[lane] += kRuledOut * (1 + std::log1p(gap));
    }
  }

 private:
  const Finding& range_;
};

}  // namespace

DensityPtr make_density(const ChainModel& model, FactorId id) {
  const ChainFactor& factor = model.factors[id];
  switch (factor.kind) {
    case ChainFactor::Kind::Table:
      return std::make_shared<TableDensity>(model, id);
    case ChainFactor::Kind::Gaussian:
      return std::make_shared<GaussianElimination>(model, Elimination{{}, {id}});
    case ChainFactor::Kind::General:
      return std::make_shared<GeneralDensity>(factor.node, factor.density);
    case ChainFactor::Kind::Range:
      break;
  }
  return std::make_shared<RangeDensity>(*model.finding_of[factor.node]);
}

DensityPtr make_normalised_density(const Network& network, NodeId node) {
  return std::make_shared<GeneralDensity>(
      node, make_step({network, node, network.node(node), {}, StepMode::Weigh}));
}

// The block has room for every node, so that a joint can draw those that are not targets.
ChainGroup::ChainGroup(const ChainModel& chain_model, std::size_t count,
                       const kernels::Stream& stream)
    : model(chain_model),
      chains(count),
      block(model.network, model.network.ids({}), kChains),
      codes_(model.network.size()),
      values_(model.network.size()),
      expected_(model.network.size()) {
  block.stream = stream;
  const std::size_t lanes = round_up(chains, kLaneUnit);
  columns = {lanes, codes_.data(), values_.data(), expected_.data(), &block.stream, nullptr};
  const std::vector<NodeId> nodes = used_nodes(model);
  std::size_t total = 0;
  for (const NodeId node : nodes) total += expected_columns(model, node) * kChains;
  expectations_ = Buffer<double>(total);
  double* next = expectations_.data();
  std::fill_n(next, total, 0.0);
  for (const NodeId node : nodes) {
    if (const std::size_t size = expected_columns(model, node) * kChains) {
      expected_[node] = std::exchange(next, next + size);
    }
    if (model.network.variable(node).is_discrete()) {
      codes_[node] = block.codes(node);
      if (model.finding_of[node]) std::fill_n(codes_[node], kChains, model.finding_of[node]->state);
    } else {
      values_[node] = block.values(node);
      put_observed(node);
    }
  }
}

double* ChainGroup::reserve(std::size_t arena_columns, std::size_t work_columns) {
  if (arena_.size() < arena_columns * kChains) arena_ = Buffer<double>(arena_columns * kChains);
  if (work_.size() < work_columns * kChains) work_ = Buffer<double>(work_columns * kChains);
  columns.work = work_.data();
  return arena_.data();
}

void ChainGroup::run(const Step& step, NodeId node) {
  block.reset(lanes());
  naming_node(model.network.variable(node).name, [&] { step.run(block); });
}

void ChainGroup::put_observed(NodeId node) {
  const Finding* finding = model.finding_of[node];
  if (finding == nullptr || finding->kind != Finding::Kind::Values) return;
  for (int part = 0; part < std::ssize(finding->numbers); ++part) {
    const double value = finding->numbers[part];
    if (!std::isnan(value)) std::fill_n(block.values(node, part), kChains, value);
  }
}

void ChainGroup::save(std::span<const NodeId> nodes) {
  saved_codes_.clear();
  saved_values_.clear();
  for (const NodeId node : nodes) {
    if (const StateCode* codes = codes_[node]) {
      saved_codes_.insert(saved_codes_.end(), codes, codes + kChains);
    } else {
      const std::size_t size = model.network.variable(node).width() * kChains;
      saved_values_.insert(saved_values_.end(), values_[node], values_[node] + size);
    }
  }
}

void ChainGroup::restore(std::span<const NodeId> nodes, const std::array<int, kChains>& sources) {
  std::array<std::size_t, kChains> changed{};
  std::size_t count = 0;
  for (std::size_t lane = 0; lane < lanes(); ++lane) {
    changed[count] = lane;
    count += sources[lane] >= 0;
  }
  const auto copy = [&](const auto*& from, auto* to) {
    for (const std::size_t lane : std::span(changed).first(count)) to[lane] = from[sources[lane]];
    from += kChains;
  };
  const StateCode* codes = saved_codes_.data();
  const double* values = saved_values_.data();
  for (const NodeId node : nodes.first(count > 0 ? nodes.size() : 0)) {
    if (codes_[node] != nullptr) {
      copy(codes, codes_[node]);
      continue;
    }
    for (int part = 0; part < model.network.variable(node).width(); ++part) {
      copy(values, block.values(node, part));
    }
  }
}

}  // namespace bayesweave
