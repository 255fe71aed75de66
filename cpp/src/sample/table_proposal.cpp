#include "sample/table_proposal.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "distribution/alias_table.hpp"
#include "kernels/columns.hpp"
#include "kernels/elementwise.hpp"
#include "sample/defence.hpp"

namespace bayesweave {
namespace {

/// How many draws a row's present value counts as.
constexpr double kInertia = 10;

double sum(std::span<const double> row) { return std::accumulate(row.begin(), row.end(), 0.0); }

void normalise(std::span<double> row) {
  const double total = sum(row);
  for (double& entry : row) entry = total > 0 ? entry / total : 0;
}

std::vector<NodeId> family(const Network& network, NodeId id) {
  std::vector<NodeId> nodes = network.node(id).selectors;
  nodes.push_back(id);
  return nodes;
}

std::vector<double> log_ratios(std::span<const double> above, std::span<const double> below,
                               double shift) {
  std::vector<double> ratios(above.size());
  for (std::size_t at = 0; at < ratios.size(); ++at)
    ratios[at] = below[at] > 0 ? above[at] / below[at] : 0;
  kernels::active<kernels::Elementwise>().log(ratios.data(), ratios.size(), ratios.data());
  for (double& ratio : ratios) ratio += shift;
  return ratios;
}

}  // namespace

struct TableProposal::DrawStep : Step {
  DrawStep(const TableProposal& proposal, std::span<const double> chances,
           std::vector<double> ratios)
      : rows(proposal.rows_),
        entries(proposal.entries_),
        alias(chances, proposal.states_),
        logs(std::move(ratios)),
        plain(proposal.plain_) {}

  void draw(Block& block, std::size_t lanes) const {
    kernels::active<kernels::Random>().categorical(block.stream, alias.view(),
                                                   block.row_index(rows), lanes,
                                                   block.codes(entries.nodes.back()));
  }

  void run(Block& block) const override {
    const auto& columns = kernels::active<kernels::Columns>();
    draw(block, block.size);
    if (plain) plain->draw(block, plain_lanes(block.size));
    const std::uint32_t* drawn = block.rows(entries);
    columns.add({(plain ? plain->logs : logs).data(), drawn}, block.size, block.log_weights());
    if (plain) columns.add({logs.data(), drawn}, block.size, block.log_adaptation.data());
  }

  Selectors rows, entries;
  AliasTable alias;
  /// The table over the plain rows; or, where `plain` is set, these rows over the plain ones.
  std::vector<double> logs;
  std::shared_ptr<const DrawStep> plain;
};

struct TableProposal::MixtureStep : Step {
  /// `chances` are the plain rows, and then each part's.
  MixtureStep(const TableProposal& first, std::span<const double> chances)
      : plain(first.plain_), alias(chances, first.states_), strides(first.rows_.strides) {
    const std::size_t size = first.plain_chances_.size();
    strides.push_back(size / first.states_);
    for (std::size_t start = size; start < chances.size(); start += size)
      logs.push_back(log_ratios(chances.subspan(start, size), first.plain_chances_, 0));
  }

  void run(Block& block) const override {
    const auto& columns = kernels::active<kernels::Columns>();
    std::vector<const StateCode*> codes;
    codes.reserve(strides.size());
    for (const NodeId parent : plain->rows.nodes) codes.push_back(block.codes(parent));
    codes.push_back(block.parts.data());
    kernels::active<kernels::Random>().categorical(
        block.stream, alias.view(), {codes.size(), codes.data(), strides.data()}, block.size,
        block.codes(plain->entries.nodes.back()));
    const std::uint32_t* drawn = block.rows(plain->entries);
    columns.add({plain->logs.data(), drawn}, block.size, block.log_weights());
    for (std::size_t part = 0; part < logs.size(); ++part)
      columns.add({logs[part].data(), drawn}, block.size, &block.log_adaptation[part * block.size]);
  }

  std::shared_ptr<const DrawStep> plain;
  AliasTable alias;
  std::vector<std::uint32_t> strides;
  std::vector<std::vector<double>> logs;
};

StepPtr TableProposal::mixture_step(std::span<const TableProposal* const> parts) {
  std::vector<double> chances = parts[0]->plain_chances_;
  for (const TableProposal* part : parts)
    std::ranges::copy(part->floored(), std::back_inserter(chances));
  return std::make_shared<MixtureStep>(*parts[0], chances);
}

void TableProposal::aim_at(int state) {
  for (std::size_t at = 0; at < chances_.size(); ++at)
    chances_[at] = std::cmp_equal(at % states_, state) && target_[at] > 0;
  adapted_ = nullptr;
}

TableProposal::TableProposal(const Network& network, NodeId id, const Finding* finding,
                             std::span<const double> lambda, double floor)
    : id_(id),
      states_(lambda.size()),
      floor_(floor),
      rows_(network, network.node(id).selectors),
      entries_(network, family(network, id)),
      target_(*network.node(id).table),
      chances_(target_.size()) {
  std::vector<double> weights(states_, 1);
  double log_scale = 0;
  if (finding != nullptr)
    std::tie(weights, log_scale) = state_weights(network.variable(id), *finding);
  for (std::size_t row = 0; row < target_.size(); row += states_) {
    for (std::size_t state = 0; state < states_; ++state) {
      chances_[row + state] = target_[row + state] * lambda[state];
      target_[row + state] *= lambda[state] > 0 ? weights[state] : 0;
    }
    normalise({&chances_[row], states_});
  }
  plain_chances_ = floored();
  adapted_ = plain_ = std::make_shared<DrawStep>(*this, plain_chances_,
                                                 log_ratios(target_, plain_chances_, log_scale));
}

std::vector<double> TableProposal::floored() const {
  std::vector<double> chances = chances_;
  for (std::size_t row = 0; row < chances.size(); row += states_) {
    const std::span<const double> target(&target_[row], states_);
    const double total = sum(target);
    const double possible = states_ - std::ranges::count(target, 0);
    for (std::size_t state = 0; state < states_; ++state) {
      if (target[state] > 0)
        chances[row + state] += floor_ / 2 * (target[state] / total + 1 / possible);
    }
    normalise({&chances[row], states_});
  }
  return chances;
}

StepPtr TableProposal::plain_step() const { return plain_; }

StepPtr TableProposal::adapted_step() {
  if (adapted_) return adapted_;
  const std::vector<double> chances = floored();
  return adapted_ =
             std::make_shared<DrawStep>(*this, chances, log_ratios(chances, plain_chances_, 0));
}

void TableProposal::observe(Block& block, const double* weights) {
  counts_.resize(target_.size());
  const std::uint32_t* entries = block.rows(entries_);
  for (std::size_t lane = 0; lane < block.size; ++lane) counts_[entries[lane]] += weights[lane];
}

void TableProposal::update(double scale) {
  for (std::size_t row = 0; row < counts_.size(); row += states_) {
    const double draws = sum({&counts_[row], states_}) * scale;
    // The likelihood-ratio statistic, which is chi-squared if the row is already right.
    double statistic = 0;
    double freedom = -1;
    for (std::size_t at = row; at < row + states_; ++at) {
      const double seen = counts_[at] *= scale;
      if (seen == 0) continue;
      statistic += 2 * seen * std::log(seen / (draws * (chances_[at] + floor_ / states_)));
      ++freedom;
    }
    if (statistic < 2 * freedom + 4) continue;
    for (std::size_t at = row; at < row + states_; ++at)
      chances_[at] = (counts_[at] + kInertia * chances_[at]) / (draws + kInertia);
    adapted_ = nullptr;
  }
  counts_.clear();
}

void TableProposal::widen() {
  for (double& chance : chances_) chance = std::pow(chance, 0.6);
  for (std::size_t row = 0; row < chances_.size(); row += states_)
    normalise({&chances_[row], states_});
  adapted_ = nullptr;
}

}  // namespace bayesweave
