// Forward-backward and Viterbi, where only discrete variables pass from step to step.

#include <algorithm>
#include <cmath>

#include "temporal/engine.hpp"
#include "temporal/table_slice.hpp"

namespace bayesweave::temporal {
namespace {

class TableEngine : public ExactEngine {
 public:
  TableEngine(std::shared_ptr<const SliceModel> slices, Partition partition)
      : ExactEngine(std::move(slices)),
        partition_(std::move(partition)),
        opening_(*model, partition_, 0),
        transition_(*model, partition_, 1) {}

  std::string_view method() const override { return "forward-backward"; }

  bool accepts(const FilterState& state) const override {
    std::size_t size = 1;
    for (const NodeId node : model->carried) size *= model->variable(node).state_count();
    const auto is_whole = [](double x) { return std::abs(x) < 1e15 && x == std::floor(x); };
    return state.beliefs.size() == size && state.log_weights.empty() &&
           state.values.size() == state.ranks.size() &&
           (state.values.empty() || state.values.size() == size) &&
           std::ranges::all_of(state.values, is_whole) &&
           std::ranges::all_of(state.ranks, is_whole) && std::ranges::min(state.beliefs) >= 0 &&
           std::ranges::max(state.beliefs) > 0;
  }

  double advance(const FilterState& before, Seen seen, FilterState& after,
                 double* summary) override {
    return slice(before.time).advance(before, seen, after, summary, false);
  }

  void smooth(const CaseTable& data, FilterState after, Track& track) override {
    History history(data.rows());
    run(data, after, track, [&](const FilterState& before, auto&) { history.push(before); });
    FilterState before, later, earlier;
    std::vector<double> seen;
    Pace pace(*model, data.rows());
    for (std::size_t time = data.rows(); time-- > 0; pace.end_step()) {
      history.load(time, before);
      model->read(data, time, seen);
      slice(time).retreat(before, after, seen, later, earlier, track.row(time));
      std::swap(later, earlier);
      std::swap(before, after);
    }
  }

  bool best_states(const CaseTable& data, std::vector<std::vector<StateCode>>& path) override {
    History history(data.rows());
    FilterState state, next;
    std::vector<double> seen;
    Pace pace(*model, 2 * data.rows());
    for (std::size_t time = 0; time < data.rows(); ++time, pace.end_step()) {
      model->read(data, time, seen);
      history.push(state);
      slice(time).advance(state, seen, next, nullptr, true);
      next.time = time + 1;
      std::swap(state, next);
    }
    std::vector<int> states(model->size());
    std::size_t best = best_entry(state);
    for (NodeId node = model->first; node-- > 0;) {
      const int count = model->variable(node).state_count();
      states[node] = static_cast<int>(best % count);
      best /= count;
    }
    for (std::size_t time = data.rows(); time-- > 0; pace.end_step()) {
      for (NodeId node = 0; node < model->first; ++node)
        states[model->carried[node]] = states[node];
      history.load(time, state);
      model->read(data, time, seen);
      slice(time).trace(state, seen, states);
      for (NodeId node = model->first; node < model->size(); ++node) {
        if (!path[node].empty()) path[node][time] = static_cast<StateCode>(states[node]);
      }
    }
    return true;
  }

 private:
  TableSlice& slice(std::size_t time) { return time == 0 ? opening_ : transition_; }

  Partition partition_;
  TableSlice opening_, transition_;
};

}  // namespace

std::unique_ptr<ExactEngine> make_table_engine(std::shared_ptr<const SliceModel> model,
                                               Partition partition) {
  return std::make_unique<TableEngine>(std::move(model), std::move(partition));
}

}  // namespace bayesweave::temporal
