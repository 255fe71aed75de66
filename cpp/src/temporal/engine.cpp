#include "temporal/engine.hpp"

#include <algorithm>

#include "bayesweave/base/runtime.hpp"

namespace bayesweave::temporal {
namespace {

constexpr std::size_t kLargestChunk = std::size_t{1} << 21U;

}  // namespace

std::unique_ptr<Engine> make_exact_engine(std::shared_ptr<const SliceModel> model,
                                          std::size_t components) {
  if (components == 0) throw ModelError("components must be at least 1");
  Partition partition(*model, Treatment::Exact);
  bool is_linear = std::ranges::none_of(partition.is_needed, std::identity());
  bool suits_tables = is_linear && std::ranges::any_of(model->variables, &Variable::is_discrete);
  for (NodeId node = 0; node < model->size(); ++node) {
    is_linear &= node < model->first || partition.is_linear[node];
    if (model->variable(node).is_discrete()) {
      for (const Network& network : model->networks)
        suits_tables &= network.node(node).kind == NodeKind::Table;
    } else {
      const bool is_scalar_leaf =
          !model->has_children[node] && model->variable(node).dimension == 0;
      suits_tables &= node >= model->first && (partition.is_linear[node] || is_scalar_leaf);
    }
  }
  if (is_linear) return make_kalman_engine(std::move(model), std::move(partition));
  if (suits_tables) return make_table_engine(std::move(model), std::move(partition));
  return make_mixture_engine(std::move(model), std::move(partition), components);
}

void Engine::step(const FilterState& before, Seen seen, FilterState& after, Track& track,
                  std::size_t row, bool summarize) {
  after.time = before.time + 1;
  after.exact = before.exact;
  after.seed = before.seed;
  double* const summary = track.row(row);
  double log_density = 0;
  try {
    log_density = at_time(
        before.time, [&] { return advance(before, seen, after, summarize ? summary : nullptr); });
  } catch (const ConvergenceError& error) {
    track.truncate(row);
    throw ConvergenceError(error.what(), summarize ? std::any(track) : std::any());
  }
  track.log_evidence = after.log_evidence = before.log_evidence + log_density;
  track.exact = before.exact;
  summary[track.width() - 2] = log_density;
  summary[track.width() - 1] = after.ess;
}

void Engine::run(const CaseTable& data, FilterState& state, Track& track, const Visit& visit) {
  FilterState spare;
  FilterState* before = &state;
  FilterState* after = &spare;
  std::vector<double> seen;
  Pace pace(*model, data.rows());
  for (std::size_t row = 0; row < data.rows(); ++row, pace.end_step()) {
    model->read(data, row, seen);
    step(*before, seen, *after, track, row, !visit);
    if (visit) visit(*before, *after);
    std::swap(before, after);
  }
  if (before != &state) state = std::move(spare);
}

std::string describe_seen(const SliceModel& model, Seen seen) {
  std::vector<Label> names;
  for (NodeId node = model.first; node < model.size(); ++node) {
    if (model.count_seen(node, seen) > 0) names.emplace_back(model.variable(node).name);
  }
  return names.empty() ? "nothing" : describe(names);
}

void refuse_observation(const SliceModel& model, Seen seen, std::size_t time) {
  throw ImpossibleEvidence(concat("at time step ", time, ", what is observed of ",
                                  describe_seen(model, seen),
                                  " has probability zero, given the steps before"));
}

void History::check_room(std::size_t steps, double bytes) {
  if (bytes <= kLargestChunk || bytes <= usable_memory() / 2.0) return;
  throw TooLarge(concat("going back over ", steps, " steps takes ", describe_bytes(bytes),
                        "; take a part of the series, or fewer particles or components"));
}

void History::push(Arrays arrays) {
  std::size_t size = 0;
  for (const auto array : arrays) size += 1 + array.size();
  if (chunks_.empty() || used_ + size > chunks_.back().size()) {
    const std::size_t left = steps_ - starts_.size();
    check_room(steps_, bytes_ + (static_cast<double>(left) * size * sizeof(double)));
    chunks_.emplace_back(std::max(size, std::min(left * size, kLargestChunk)));
    bytes_ += chunks_.back().size() * sizeof(double);
    used_ = 0;
    starts_.reserve(steps_);
  }
  double* next = chunks_.back().data() + used_;
  starts_.push_back(next);
  used_ += size;
  for (const auto array : arrays) {
    *next++ = static_cast<double>(array.size());
    next = std::ranges::copy(array, next).out;
  }
}

std::span<const double> History::at(std::size_t step, std::size_t array) const {
  const double* next = starts_[step];
  for (; array > 0; --array) next += 1 + static_cast<std::ptrdiff_t>(*next);
  return {next + 1, static_cast<std::size_t>(*next)};
}

void History::load(std::size_t step, FilterState& state) const {
  state.time = step;
  std::size_t index = 0;
  for (auto* array : {&state.log_weights, &state.ranks, &state.values, &state.beliefs}) {
    const auto stored = at(step, index++);
    array->assign(stored.begin(), stored.end());
  }
}

}  // namespace bayesweave::temporal
