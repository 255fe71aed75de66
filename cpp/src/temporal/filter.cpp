#include "bayesweave/temporal/filter.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/seeds.hpp"
#include "temporal/engine.hpp"
#include "temporal/slice_block.hpp"

namespace bayesweave {

using temporal::SliceModel;

struct Filter::Parts {
  Parts(std::unique_ptr<temporal::Engine> own, bool sampled, std::optional<std::uint64_t> seed)
      : engine(std::move(own)), model(*engine->model), is_sampled(sampled), seeds(seed) {
    // Stepping from the start draws what the first call of `filter` would.
    state = start(Seeds(seed).next());
  }

  FilterState start(std::uint64_t seed) const {
    FilterState fresh;
    fresh.exact = !is_sampled;
    fresh.seed = is_sampled ? seed : 0;
    return fresh;
  }

  // Waiting could deadlock with an interrupt check that needs a lock of the application's.
  std::unique_lock<std::mutex> lock() {
    std::unique_lock held(mutex, std::try_to_lock);
    if (!held) throw Error("the filter is in use by another thread");
    return held;
  }

  Track track_from(const FilterState& from, std::size_t steps) const {
    Track track(model.layout, steps);
    track.start = from.time;
    track.log_evidence = from.log_evidence;
    track.method = engine->method();
    track.exact = from.exact;
    return track;
  }

  Track run(const CaseTable& data, FilterState from, bool keeps) {
    model.check(data);
    Track track = track_from(from, data.rows());
    engine->filter(data, from, track);
    if (keeps) state = std::move(from);
    return track;
  }

  std::unique_ptr<temporal::Engine> engine;
  const SliceModel& model;
  bool is_sampled;
  Seeds seeds;
  std::mutex mutex;
  FilterState state, spare;
  std::vector<double> seen;
};

Filter::Filter(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Filter::Filter(Filter&&) noexcept = default;
Filter& Filter::operator=(Filter&&) noexcept = default;
Filter::~Filter() = default;

Track Filter::step(const Evidence& observation) {
  Parts& parts = *parts_;
  const auto lock = parts.lock();
  parts.model.read(observation, parts.seen);
  Track track = parts.track_from(parts.state, 1);
  parts.engine->step(parts.state, parts.seen, parts.spare, track, 0);
  std::swap(parts.state, parts.spare);
  return track;
}

Track Filter::extend(const CaseTable& data) {
  const auto lock = parts_->lock();
  return parts_->run(data, parts_->state, true);
}

Track Filter::filter(const CaseTable& data, std::optional<std::uint64_t> seed) {
  const auto lock = parts_->lock();
  return parts_->run(data, parts_->start(parts_->seeds.next(seed)), true);
}

Track Filter::forecast(const CaseTable& future) {
  const auto lock = parts_->lock();
  return parts_->run(future, parts_->state, false);
}

Track Filter::smooth(const CaseTable& data, std::optional<std::uint64_t> seed) {
  const auto lock = parts_->lock();
  parts_->model.check(data);
  FilterState start = parts_->start(parts_->seeds.next(seed));
  Track track = parts_->track_from(start, data.rows());
  parts_->engine->smooth(data, std::move(start), track);
  return track;
}

FilterState Filter::state() const {
  const auto lock = parts_->lock();
  return parts_->state;
}

std::size_t Filter::time() const {
  const auto lock = parts_->lock();
  return parts_->state.time;
}

double Filter::log_evidence() const {
  const auto lock = parts_->lock();
  return parts_->state.log_evidence;
}

void Filter::resume(FilterState state) {
  const auto lock = parts_->lock();
  const auto is_finite = [](double value) { return std::isfinite(value); };
  bool is_valid = std::isfinite(state.log_evidence + state.ess + state.log_scale + state.doubt) &&
                  std::ranges::all_of(state.log_weights, [](double log) { return log < HUGE_VAL; });
  bool is_empty = state.log_weights.empty();
  for (const auto* array : {&state.ranks, &state.values, &state.beliefs, &state.families}) {
    is_valid = is_valid && std::ranges::all_of(*array, is_finite);
    is_empty = is_empty && array->empty();
  }
  if (!is_valid || !(state.time == 0 ? is_empty : parts_->engine->accepts(state))) {
    throw ModelError("the state is not that of a filter with this model and these options");
  }
  parts_->state = state.time == 0 ? parts_->start(state.seed) : std::move(state);
}

const Network& Filter::slice() const { return parts_->model.layout->network(); }

ExactFilter::ExactFilter(const DynamicNetwork& network, std::size_t components)
    : Filter(std::make_unique<Parts>(
          make_exact_engine(std::make_shared<const SliceModel>(network), components), false, 0)) {}

namespace {

void check_peaks(const SliceModel& model, const CaseTable& data) {
  std::vector<double> seen;
  for (NodeId node = model.first; node < model.size(); ++node) {
    const auto has_peak = [&](const Network& slice) {
      return temporal::is_gaussian(*slice.node(node).conditional);
    };
    if (model.variable(node).is_discrete() || std::ranges::all_of(model.networks, has_peak))
      continue;
    for (std::size_t time = 0; time < data.rows(); ++time) {
      model.read(data, time, seen);
      if (model.count_seen(node, seen) == model.width(node)) continue;
      throw ModelError(concat("at time step ", time, ", '", model.variable(node).name,
                              "' is neither observed nor Gaussian, so its peak is not known"));
    }
  }
}

}  // namespace

// Given the best discrete states, the rest is Gaussian, so its peak is its smoothed mean.
Path ExactFilter::most_probable(const CaseTable& data) {
  const auto lock = parts_->lock();
  const SliceModel& model = parts_->model;
  model.check(data);
  check_peaks(model, data);
  const std::size_t steps = data.rows();
  Path path{Samples(slice(), steps, false), true};
  std::vector<std::vector<StateCode>> states(model.size());
  std::vector<CaseTable::Column> columns = data.columns();
  std::erase_if(columns,
                [&](const auto& column) { return slice().variable(column.node).is_discrete(); });
  std::vector<NodeId> continuous;
  for (NodeId node = 0; node < slice().size(); ++node) {
    if (!slice().variable(node).is_discrete()) {
      continuous.push_back(node);
      continue;
    }
    states[model.first + node].resize(steps);
    columns.push_back({node, states[model.first + node]});
  }
  if (std::ssize(continuous) < slice().size()) {
    path.exact = static_cast<temporal::ExactEngine&>(*parts_->engine).best_states(data, states);
  }
  for (const CaseTable::Column& column : columns) {
    if (!column.codes.empty()) path.values.put_codes(column.node, 0, column.codes);
  }
  if (continuous.empty()) return path;

  Track track(model.layout, steps);
  if (std::ssize(continuous) == slice().size()) {
    parts_->engine->smooth(data, {}, track);
  } else {
    make_mixture_engine(parts_->engine->model, {model, temporal::Treatment::Exact}, 1)
        ->smooth({slice(), steps, columns}, {}, track);
  }
  for (const NodeId node : continuous) {
    for (int part = 0; part < slice().variable(node).width(); ++part) {
      for (std::size_t time = 0; time < steps; ++time) {
        const double value = track.row(time)[model.layout->offsets()[node] + part];
        path.values.put_values(node, part, time, {&value, 1});
      }
    }
  }
  return path;
}

ParticleFilter::ParticleFilter(const DynamicNetwork& network, const ParticleOptions& options)
    : Filter(std::make_unique<Parts>(
          make_particle_engine(std::make_shared<const SliceModel>(network), options), true,
          options.seed ? options.seed : Seeds({}).next())) {}

Samples simulate(const DynamicNetwork& network, const CaseTable& inputs, std::uint64_t seed) {
  const SliceModel model(network);
  model.check(inputs);
  for (const CaseTable::Column& column : inputs.columns()) {
    for (const Network& slice : model.networks) {
      if (slice.node(model.first + column.node).parents.empty()) continue;
      throw EvidenceError(concat("'", network.initial().variable(column.node).name,
                                 "' has parents, so it cannot be an input"));
    }
  }
  Samples samples(network.initial(), inputs.rows(), false);
  const temporal::Partition partition(model, temporal::Treatment::Blind);
  temporal::SliceBlock lanes(model, partition);
  std::vector<double> seen;
  temporal::Pace pace(model, inputs.rows());
  for (std::size_t time = 0; time < inputs.rows(); ++time, pace.end_step()) {
    model.read(inputs, time, seen);
    lanes.begin(time, 1);
    Block& block = lanes.block();
    if (time == 0) block.stream = {seed, 0};
    for (const int slot : partition.valued) {
      double value = 0;
      lanes.store(model.present[slot], &value);
      lanes.load(slot, &value, nullptr);
    }
    for (NodeId node = model.first; node < model.size(); ++node) {
      lanes.draw(node, seen);
      if (*block.log_weights() == kDead) refuse_observation(model, seen, time);
      if (model.variable(node).is_discrete()) {
        samples.put_codes(node - model.first, time, {block.codes(node), 1});
        continue;
      }
      for (int part = 0; part < model.width(node); ++part) {
        samples.put_values(node - model.first, part, time, {block.values(node, part), 1});
      }
    }
  }
  return samples;
}

}  // namespace bayesweave
