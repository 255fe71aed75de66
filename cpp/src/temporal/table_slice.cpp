#include "temporal/table_slice.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <numeric>

#include "exact/numbers.hpp"
#include "temporal/engine.hpp"

namespace bayesweave::temporal {
namespace {

using Kind = Frontier::Factor::Kind;
using View = Frontier::View;

/// In a model that forgets, what underflows beside a total of this size is lost in its rounding.
constexpr double kLeastTotal = 1e-100;
constexpr double kLeastTransition = 1e-60;

/// Whether every state can follow every other, with a chance that is far from underflow.
bool forgets(const SliceModel& model) {
  double least = 1;
  for (NodeId id = model.first; id < model.size(); ++id) {
    const Node& node = model.networks[1].node(id);
    if (node.parents.empty() || std::ranges::min(node.parents) >= model.first) continue;
    least *= node.table ? std::ranges::min(*node.table) : 0;
  }
  return least >= kLeastTransition;
}

Wide entry_of(const FilterState& state, std::size_t at) {
  if (state.values.empty()) return to_wide(state.beliefs[at]);
  return Wide::scaled(state.beliefs[at], state.values[at], static_cast<int>(state.ranks[at]));
}

}  // namespace

std::size_t best_entry(const FilterState& state) {
  std::size_t best = 0;
  for (std::size_t at = 1; at < state.beliefs.size(); ++at) {
    if (entry_of(state, at) > entry_of(state, best)) best = at;
  }
  return best;
}

/// One try at a step, in one kind of number.
template <class Number>
class TableSlice::Pass {
  static constexpr bool kIsWide = std::is_same_v<Number, Wide>;

 public:
  Pass(TableSlice& slice, Seen seen, bool maximize)
      : slice_(slice),
        model_(slice.model_),
        plan_(slice.frontier_),
        memory_(std::get<Memory<Number>>(slice.memory_)),
        loops_(kernels::active<kernels::TableLoops<Number>>()),
        seen_(seen),
        maximize_(maximize) {
    memory_.tables.resize(plan_.offsets.back());
    memory_.factors.resize(plan_.links.size());
    for (std::size_t link = 0; link < plan_.links.size(); ++link) fill_factor(link);
  }

  std::size_t last() const { return plan_.links.size(); }
  std::span<Number> table(std::size_t at) const {
    return {&memory_.tables[plan_.offsets[at]], plan_.offsets[at + 1] - plan_.offsets[at]};
  }
  /// Whether doubles have proved too narrow, by their flags or otherwise.
  bool has_failed() const {
    if (kIsWide || has_failed_) return !kIsWide;
    if (slice_.forgets_ && least_total_ >= kLeastTotal) return false;
    return is_cut_ || std::fetestexcept(FE_UNDERFLOW | FE_OVERFLOW) != 0;
  }

  /// An empty state is a table of ones.
  void load(const FilterState& state, std::span<Number> numbers) {
    if (state.beliefs.empty()) {
      std::ranges::fill(numbers, to_number<Number>(1));
    } else if constexpr (kIsWide) {
      for (std::size_t at = 0; at < numbers.size(); ++at) numbers[at] = entry_of(state, at);
    } else {
      has_failed_ = has_failed_ || !state.values.empty();
      std::ranges::copy(state.beliefs, numbers.begin());
    }
  }

  /// Stores the normalised table, and returns the log of its sum and of the factors' scales.
  double store(std::span<Number> numbers, FilterState& state) {
    Number total{};
    loops_.normalize(numbers.size(), numbers.data(), &total);
    state.beliefs.clear();
    state.values.clear();
    state.ranks.clear();
    if constexpr (kIsWide) {
      const bool is_plain = slice_.forgets_ || std::ranges::all_of(numbers, [](Wide number) {
                              return number.rank == 0 && number.exponent >= -3;
                            });
      for (const Wide number : numbers) {
        state.beliefs.push_back(is_plain ? to_double(number) : number.mantissa);
        if (is_plain) continue;
        state.values.push_back(number.exponent);
        state.ranks.push_back(static_cast<double>(number.rank));
      }
      return log_of(total);
    } else {
      note_total(total);
      state.beliefs.assign(numbers.begin(), numbers.end());
      return std::log(total) + log_scale_;
    }
  }

  /// Fills in the tables up to `end`.
  void forward(std::size_t end) {
    for (std::size_t link = 0; link < end; ++link) {
      sweep(link, {{View::kBefore, table(link).data()}}, View::kAfter, table(link + 1));
    }
  }

  /// The first and the last table that a marginal needs.
  std::pair<std::size_t, std::size_t> needed_tables() const {
    std::size_t low = last(), high = 0;
    for (std::size_t at = 0; at < last(); ++at) {
      const auto is_hidden = [&](NodeId node) { return this->is_hidden(node); };
      const Frontier::Factor& factor = plan_.links[at].factor;
      if (std::ranges::any_of(plan_.ending[at], is_hidden) ||
          (factor.kind != Kind::Inner && std::ranges::any_of(factor.nodes, is_hidden))) {
        low = std::min(low, at);
        high = at;
      }
    }
    return {low, high};
  }

  /// Takes the message `later` back to table `stop`, and writes all the marginals.
  std::span<Number> backward(const FilterState& later, std::size_t stop, double* summary) {
    auto& message = memory_.message;
    message.resize(table(last()).size());
    load(later, message);
    for (std::size_t at = last();; --at) {
      for (const NodeId node : plan_.ending[at]) describe_inner(at, node, summary);
      if (at == 0) return message;
      if (plan_.links[at - 1].factor.kind != Kind::Inner) describe_leaves(at - 1, summary);
      if (at <= stop) continue;
      memory_.next_message.resize(table(at - 1).size());
      sweep(at - 1, {{View::kAfter, message.data()}}, View::kBefore, memory_.next_message);
      message.swap(memory_.next_message);
    }
  }

  /// Finds the best states of the axes that a link sums out, and of its leaf.
  void trace(std::size_t at, std::vector<int>& states) {
    const Frontier::Link& link = plan_.links[at];
    const std::size_t count = link.axes.size();
    const auto stride = [&](int view, std::size_t axis) {
      return link.strides[view * count + axis];
    };
    const auto offset = [&](int view) {
      std::size_t sum = 0;
      for (std::size_t axis = 0; axis < count; ++axis)
        sum += stride(view, axis) * states[link.axes[axis]];
      return sum;
    };
    const auto set_states = [&](std::size_t index) {
      for (std::size_t axis = count; axis-- > 0;) {
        if (stride(View::kAfter, axis) != 0) continue;
        const int size = model_.variable(link.axes[axis]).state_count();
        states[link.axes[axis]] = static_cast<int>(index % size);
        index /= size;
      }
    };
    // The last axis that is summed out takes the inner loop.
    std::size_t run = 1, before_stride = 0, factor_stride = 0;
    for (std::size_t axis = 0; axis < count; ++axis) {
      if (stride(View::kAfter, axis) != 0) continue;
      run = model_.variable(link.axes[axis]).state_count();
      before_stride = stride(View::kBefore, axis);
      factor_stride = stride(View::kFactor, axis);
    }
    Number highest{};
    std::size_t best = 0;
    const std::size_t size = plan_.size(link.axes) / table(at + 1).size();
    for (std::size_t index = 0; index < size;) {
      set_states(index);
      const Number* const before = &table(at)[offset(View::kBefore)];
      const Number* const factor = &memory_.factors[at][offset(View::kFactor)];
      for (std::size_t state = 0; state < run; ++state, ++index) {
        const Number product = before[state * before_stride] * factor[state * factor_stride];
        if (product > highest) std::tie(highest, best) = std::pair(product, index);
      }
    }
    note_total(highest);
    set_states(best);
    if (link.factor.kind != Kind::Leaf) return;
    const NodeId node = link.factor.nodes[0];
    const auto row = row_of(node, offset(View::kFactor));
    states[node] = is_hidden(node) ? std::ranges::max_element(row) - row.begin() : state_of(node);
  }

 private:
  void note_total(Number total) {
    if constexpr (!kIsWide) least_total_ = std::min(total, least_total_);
  }
  bool is_hidden(NodeId node) const { return model_.count_seen(node, seen_) < model_.width(node); }
  int state_of(NodeId node) const { return static_cast<int>(seen_[model_.slots[node]]); }
  std::span<const double> row_of(NodeId node, std::size_t row) const {
    const std::size_t states = model_.variable(node).state_count();
    return std::span(*slice_.network_.node(node).table).subspan(row * states, states);
  }

  void fill_factor(std::size_t at) {
    const Frontier::Factor& factor = plan_.links[at].factor;
    std::vector<Number>& numbers = memory_.factors[at];
    if (factor.kind == Kind::Inner && !numbers.empty()) return;
    if (numbers.empty()) numbers.resize(plan_.size(factor.scope));
    const NodeId node = factor.nodes[0];
    if (factor.kind == Kind::Emission) return fill_emission(*slice_.emissions_[at], numbers);
    const double* entries = slice_.network_.node(node).table->data();
    if (factor.kind == Kind::Inner) {
      std::transform(entries, entries + numbers.size(), numbers.begin(), to_number<Number>);
    } else if (is_hidden(node)) {
      for (std::size_t row = 0; row < numbers.size(); ++row) {
        numbers[row] = to_number<Number>(maximize_ ? std::ranges::max(row_of(node, row)) : 1);
      }
    } else {
      const int states = model_.variable(node).state_count();
      entries += state_of(node);
      for (std::size_t row = 0; row < numbers.size(); ++row) {
        numbers[row] = to_number<Number>(entries[row * states]);
      }
    }
  }

  void fill_emission(Emission& emission, std::span<Number> numbers) {
    const double* logs = emission.log_densities();
    const double shift = kIsWide ? 0 : *std::max_element(logs, logs + numbers.size());
    log_scale_ += shift;
    for (std::size_t row = 0; row < numbers.size(); ++row) {
      if constexpr (kIsWide) {
        numbers[row] = wide_from_log(logs[row], emission.point_masses(row));
      } else {
        const double gap = logs[row] - shift;
        numbers[row] = logs[row] == kDead || (gap < -700 && slice_.forgets_) ? 0 : std::exp(gap);
        is_cut_ = is_cut_ || (numbers[row] == 0 && logs[row] > kDead);
        has_failed_ = has_failed_ || emission.point_masses(row) != emission.point_masses(0);
      }
    }
  }

  /// Multiplies the inputs by a link's factor and evidence, and sums the product into `output`.
  void sweep(std::size_t at, std::initializer_list<std::pair<View, Number*>> inputs, View view,
             std::span<Number> output) {
    const Frontier::Link& link = plan_.links[at];
    kernels::Sweep<Number> sweep;
    link.tiling.start(sweep);
    View views[Frontier::kViews];
    const auto add = [&](View own, Number* data) {
      views[sweep.inputs] = own;
      sweep.views[sweep.inputs++] = {data, &link.tiling.patterns[own]};
    };
    add(View::kFactor, memory_.factors[at].data());
    for (const auto& [own, data] : inputs) add(own, data);
    if (const NodeId node = link.factor.nodes[0];
        link.factor.kind == Kind::Inner && !is_hidden(node)) {
      memory_.own_state.assign(model_.variable(node).state_count(), Number{});
      memory_.own_state[state_of(node)] = to_number<Number>(1);
      add(View::kOwnState, memory_.own_state.data());
    }
    std::ranges::fill(output, Number{});
    for (const auto& offsets : link.entries) {
      Number product = sweep.views[0].data[offsets[View::kFactor]];
      for (int input = 1; input < static_cast<int>(sweep.inputs); ++input)
        product = product * sweep.views[input].data[offsets[views[input]]];
      Number& sum = output[offsets[view]];
      sum = !maximize_ ? sum + product : product > sum ? product : sum;
    }
    if (!link.entries.empty()) return;
    sweep.views[sweep.inputs] = {output.data(), &link.tiling.patterns[view]};
    sweep.outputs = 1;
    kernels::run_sweep(maximize_ ? loops_.max_product : loops_.sum_product, sweep);
  }

  void write_belief(double* probabilities) {
    Number total{};
    loops_.normalize(memory_.belief.size(), memory_.belief.data(), &total);
    note_total(total);
    for (const Number number : memory_.belief) *probabilities++ = to_double(number);
  }

  /// Returns false if there is more to say.
  bool describe_seen(NodeId node, double* summary) const {
    if (is_hidden(node)) return false;
    double* const own = summary + model_.offset(node);
    std::fill(own, summary + model_.offset(node + 1), 0.0);
    if (model_.variable(node).is_discrete()) {
      own[state_of(node)] = 1;
    } else {
      std::copy_n(&seen_[model_.slots[node]], model_.width(node), own);
    }
    return true;
  }

  void describe_inner(std::size_t at, NodeId node, double* summary) {
    if (describe_seen(node, summary)) return;
    std::size_t run = 1;
    for (auto axis = plan_.tables[at].rbegin(); *axis != node; ++axis) {
      run *= model_.variable(*axis).state_count();
    }
    memory_.belief.assign(model_.variable(node).state_count(), Number{});
    const std::span<Number> numbers = table(at);
    for (std::size_t entry = 0; entry < numbers.size();) {
      for (Number& sum : memory_.belief) {
        for (const std::size_t end = entry + run; entry < end; ++entry) {
          sum = sum + numbers[entry] * memory_.message[entry];
        }
      }
    }
    write_belief(summary + model_.offset(node));
  }

  void describe_leaves(std::size_t at, double* summary) {
    const Frontier::Factor& factor = plan_.links[at].factor;
    const auto is_done = [&](NodeId node) { return describe_seen(node, summary); };
    if (std::ranges::all_of(factor.nodes, is_done)) return;
    memory_.belief.resize(memory_.factors[at].size());
    sweep(at, {{View::kBefore, table(at).data()}, {View::kAfter, memory_.message.data()}},
          View::kFactor, memory_.belief);
    std::vector<double>& weights = slice_.weights_;
    weights.resize(memory_.belief.size());
    write_belief(weights.data());
    if (!(std::accumulate(weights.begin(), weights.end(), 0.0) > 0)) return;
    if (const auto& emission = slice_.emissions_[at])
      return emission->describe(seen_, weights.data(), summary);
    const NodeId node = factor.nodes[0];
    double* const own = summary + model_.offset(node);
    std::fill(own, summary + model_.offset(node + 1), 0.0);
    for (std::size_t row = 0; row < weights.size(); ++row) {
      double* next = own;
      for (const double chance : row_of(node, row)) *next++ += weights[row] * chance;
    }
  }

  TableSlice& slice_;
  const SliceModel& model_;
  const Frontier& plan_;
  Memory<Number>& memory_;
  const kernels::TableLoops<Number>& loops_;
  Seen seen_;
  bool maximize_;
  double log_scale_ = 0, least_total_ = 1;
  bool has_failed_ = false;
  /// Whether a density was rounded to zero.
  bool is_cut_ = false;
};

TableSlice::TableSlice(const SliceModel& model, const Partition& partition, int kind)
    : model_(model),
      network_(model.networks[kind]),
      frontier_(model, kind),
      forgets_(forgets(model)) {
  for (const Frontier::Link& link : frontier_.links) {
    const auto& [factor_kind, nodes, scope] = link.factor;
    emissions_.push_back(factor_kind == Kind::Emission
                             ? std::make_unique<Emission>(model, partition, kind, nodes, scope,
                                                          frontier_.size(scope))
                             : nullptr);
  }
}

template <class Work>
void TableSlice::in_range(Seen seen, bool describes, bool maximize, const Work& work) {
  for (const auto& emission : emissions_) {
    if (emission) emission->weigh(seen, describes, maximize);
  }
  if (std::fetestexcept(FE_UNDERFLOW | FE_OVERFLOW) != 0) std::feclearexcept(FE_ALL_EXCEPT);
  Pass<double> plain(*this, seen, maximize);
  work(plain);
  if (!plain.has_failed()) return;
  Pass<Wide> wide(*this, seen, maximize);
  work(wide);
}

double TableSlice::advance(const FilterState& before, Seen seen, FilterState& after,
                           double* summary, bool maximize) {
  double log_density = 0;
  in_range(seen, summary != nullptr, maximize, [&](auto& pass) {
    pass.load(before, pass.table(0));
    pass.forward(pass.last());
    if (summary != nullptr) pass.backward({}, pass.needed_tables().first, summary);
    log_density = pass.store(pass.table(pass.last()), after);
  });
  if (log_density == kDead) refuse_observation(model_, seen, before.time);
  return log_density;
}

void TableSlice::retreat(const FilterState& before, const FilterState& after, Seen seen,
                         const FilterState& later, FilterState& earlier, double* summary) {
  in_range(seen, true, false, [&](auto& pass) {
    pass.load(before, pass.table(0));
    pass.forward(pass.needed_tables().second);
    pass.load(after, pass.table(pass.last()));
    pass.store(pass.backward(later, 0, summary), earlier);
  });
}

void TableSlice::trace(const FilterState& before, Seen seen, std::vector<int>& states) {
  in_range(seen, false, true, [&](auto& pass) {
    pass.load(before, pass.table(0));
    pass.forward(pass.last() - 1);
    for (std::size_t link = pass.last(); link-- > 0;) pass.trace(link, states);
  });
}

}  // namespace bayesweave::temporal
