#include "temporal/slice_block.hpp"

#include <algorithm>
#include <cmath>

#include "distribution/parameters.hpp"
#include "kernels/columns.hpp"

namespace bayesweave::temporal {
namespace {

/// Patterns of blanks whose steps are remembered.
constexpr std::size_t kMostPatterns = 256;

std::vector<NodeId> linear_nodes(const SliceModel& model, const Partition& partition) {
  std::vector<NodeId> nodes;
  for (NodeId node = model.first; node < model.size(); ++node) {
    if (partition.is_linear[node]) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

void Rank::include(Rank other) {
  if (other.shift > shift) std::swap(*this, other);
  if (other.weight == 0) return;
  const double scale = std::exp(other.shift - shift);
  weight += scale * other.weight;
  square += scale * scale * other.square;
  below += scale * other.below;
  above += scale * other.above;
}

double Rank::tail_chance() const {
  if (weight == 0) return 1;
  const double one = square / weight;
  return (std::min(below, above) + one) / (weight + one);
}

SliceBlock::SliceBlock(const SliceModel& model, const Partition& partition,
                       const Exploration* exploration)
    : model_(model),
      partition_(partition),
      exploration_(exploration),
      opening_(model, partition, 0, linear_nodes(model, partition)),
      transition_(model, partition, 1, linear_nodes(model, partition)),
      steps_(8 * model.size()) {}

void SliceBlock::begin(std::size_t time, std::size_t lanes) {
  kind_ = SliceModel::kind_at(time);
  if (lanes > capacity_) {
    const std::size_t capacity = std::max(lanes, 2 * std::exchange(capacity_, 0));
    block_ = std::make_unique<Block>(model_.networks[0], model_.networks[0].ids({}), capacity);
    capacity_ = capacity;
  }
  block_->reset(lanes);
}

void SliceBlock::load(int slot, const double* values, const std::uint32_t* sources) {
  const auto copy = [&, size = block_->size](auto* column) {
    if (sources == nullptr) std::copy_n(values, size, column);
    for (std::size_t lane = 0; sources != nullptr && lane < size; ++lane) {
      column[lane] = values[sources[lane]];
    }
  };
  const NodeId node = model_.node_of[slot];
  if (model_.variable(node).is_discrete()) return copy(block_->codes(node));
  copy(block_->values(node, slot - model_.slots[node]));
}

void SliceBlock::store(int slot, double* values) {
  const NodeId node = model_.node_of[slot];
  if (model_.variable(node).is_discrete()) {
    std::copy_n(block_->codes(node), block_->size, values);
  } else {
    std::copy_n(block_->values(node, slot - model_.slots[node]), block_->size, values);
  }
}

void SliceBlock::load(const FilterState& state, const std::uint32_t* sources, std::size_t first) {
  for (std::size_t at = 0; state.time > 0 && at < partition_.valued.size(); ++at) {
    load(partition_.valued[at], &state.values[at * state.log_weights.size() + first], sources);
  }
}

void SliceBlock::store(FilterState& state, std::size_t first) {
  for (std::size_t at = 0; at < partition_.valued.size(); ++at) {
    store(model_.present[partition_.valued[at]],
          &state.values[at * state.log_weights.size() + first]);
  }
}

void SliceBlock::observe(NodeId node, Seen seen) {
  for (int part = 0; part < model_.width(node); ++part) {
    const double value = seen[model_.slots[node] + part];
    if (std::isnan(value)) continue;
    if (model_.variable(node).is_discrete()) {
      std::fill_n(block_->codes(node), block_->size, static_cast<StateCode>(value));
    } else {
      std::fill_n(block_->values(node, part), block_->size, value);
    }
  }
}

void SliceBlock::draw(NodeId node, Seen seen) {
  const int count = model_.count_seen(node, seen);
  if (count == 0 && exploration_ != nullptr && exploration_->is_changed[kind_][node])
    return explore(node);
  if (count == 0) return run(node, StepMode::Draw, {});
  observe(node, seen);
  const int width = model_.width(node);
  run(node, StepMode::Weigh, seen.subspan(model_.slots[node], count < width ? width : 0));
}

void SliceBlock::explore(NodeId node) {
  run(node, StepMode::Draw, {}, true);
  const std::size_t size = block_->size;
  double* const logs = block_->log_weights();
  spare_weights_.resize(2 * size);
  double* const before = spare_weights_.data();
  double* const proposed = before + size;
  std::vector<int> masses;
  block_->swap_point_masses(masses);
  std::copy_n(logs, size, before);
  for (const bool explores : {true, false}) {
    std::transform(before, before + size, logs, [](double log) { return log > kDead ? 0 : kDead; });
    run(node, StepMode::Weigh, {}, explores);
    if (explores) std::copy_n(logs, size, proposed);
  }
  block_->swap_point_masses(masses);
  // A draw that rounds to the edge of its support has no finite density under either.
  for (std::size_t lane = 0; lane < size; ++lane) {
    logs[lane] = before[lane] + (std::isfinite(proposed[lane]) ? logs[lane] - proposed[lane] : 0);
  }
}

void SliceBlock::replicate(NodeId node, Seen seen, Replicates& replicates) {
  run(node, StepMode::Draw, {});
  const auto& columns = kernels::active<kernels::Columns>();
  const std::size_t size = block_->size;
  const double shift = columns.largest(block_->log_weights(), size);
  if (shift == kDead) return;
  spare_weights_.resize(size);
  const auto sums = columns.to_weights(block_->log_weights(), shift, size, spare_weights_.data());
  for (int part = 0; part < model_.width(node); ++part) {
    const double* const values = block_->values(node, part);
    const double reading = seen[model_.slots[node] + part];
    Rank rank{shift, sums.weight, sums.square};
    for (std::size_t lane = 0; lane < size; ++lane) {
      rank.below += spare_weights_[lane] * static_cast<double>(values[lane] <= reading);
      rank.above += spare_weights_[lane] * static_cast<double>(values[lane] >= reading);
    }
    replicates[model_.slots[node] + part] = rank;
  }
}

void SliceBlock::run(NodeId node, StepMode mode, Seen partly_seen, bool explores) {
  const std::size_t index = (8 * node) + (4 * kind_) + (mode == StepMode::Weigh ? 2 : 0) + explores;
  StepPtr* step = &steps_[index];
  if (!partly_seen.empty()) {
    std::vector<bool> blanks;
    for (const double value : partly_seen) blanks.push_back(std::isnan(value));
    if (partial_steps_.size() >= kMostPatterns) partial_steps_.clear();
    step = &partial_steps_[{index, std::move(blanks)}];
  }
  try {
    naming_node(model_.variable(node).name, [&] {
      if (!*step) {
        const Finding own{node, Finding::Kind::Values, 0, {partly_seen.begin(), partly_seen.end()}};
        std::vector<const Finding*> findings(partly_seen.empty() ? 0 : model_.size());
        if (!findings.empty()) findings[node] = &own;
        const Network& source = explores ? exploration_->networks[kind_] : network();
        *step = make_step({source, node, source.node(node), findings, mode});
      }
      (*step)->run(*block_);
    });
  } catch (...) {
    capacity_ = 0;  // A step that throws may leave the block's columns out of place.
    throw;
  }
}

void SliceBlock::describe(Seen seen, const double* weights, double total, double* summary) {
  for (NodeId node = model_.first; node < model_.size(); ++node) {
    describe_node(model_, node, seen, *block_, weights, total,
                  partition_.is_linear[node] ? &gaussians() : nullptr, summary);
  }
}

bool fits(const SliceModel& model, const Partition& partition, const FilterState& state,
          std::size_t count) {
  if (count == 0 || state.log_weights.size() != count ||
      state.values.size() != count * partition.valued.size() ||
      state.beliefs.size() != count * partition.belief_size()) {
    return false;
  }
  for (std::size_t at = 0; at < state.values.size(); ++at) {
    const int states = model.variable(model.node_of[partition.valued[at / count]]).state_count();
    const double code = state.values[at];
    if (states > 0 && (code < 0 || code >= states || code != std::floor(code))) return false;
  }
  const std::size_t row = partition.kept.size() + partition.tail + 1;
  for (std::size_t at = 0; at < state.beliefs.size(); at += row) {
    if (state.beliefs[at] < 0) return false;
  }
  return std::ranges::max(state.log_weights) > kDead;
}

}  // namespace bayesweave::temporal
