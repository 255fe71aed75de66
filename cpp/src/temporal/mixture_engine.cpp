// The Kalman filter, and mixtures of them. A hypothesis is a state of the carried discrete nodes
// with a Gaussian belief about the kept scalars.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/text.hpp"
#include "bayesweave/base/errors.hpp"
#include "bayesweave/distribution/mixture.hpp"
#include "temporal/engine.hpp"
#include "temporal/futures.hpp"

namespace bayesweave::temporal {
namespace {

using Kept = GaussianPart::Request::Kept;

double log_sum(double one, double other) {
  const auto [low, high] = std::minmax(one, other);
  return low == kDead ? high : high + std::log1p(std::exp(low - high));
}

class MixtureEngine : public ExactEngine {
 public:
  MixtureEngine(std::shared_ptr<const SliceModel> slices, Partition partition,
                std::size_t components)
      : ExactEngine(std::move(slices)),
        components_(components),
        candidates_(*model, std::move(partition)),
        partition_(candidates_.partition),
        belief_size_(partition_.belief_size()) {}

  std::string_view method() const override {
    if (candidates_.discrete.empty()) {
      // Then a node that is not Gaussian is observed, unless it is a leaf.
      for (NodeId node = model->first; node < model->size(); ++node) {
        if (!partition_.is_linear[node] && !model->has_children[node]) return "conditional kalman";
      }
      return "kalman";
    }
    return belief_size_ == 0 ? "forward-backward" : "gaussian mixture";
  }

  bool accepts(const FilterState& state) const override {
    return fits(*model, partition_, state, state.ranks.size());
  }

  double advance(const FilterState& before, Seen seen, FilterState& after,
                 double* summary) override {
    const double log_density = weigh(before, seen, summary != nullptr);
    if (summary != nullptr) candidates_.describe(seen, summary);
    reduce(after);
    return log_density;
  }

  void smooth(const CaseTable& data, FilterState start, Track& track) override {
    History history(data.rows());
    run(data, start, track, [&](const FilterState& before, auto&) { history.push(before); });
    FilterState before;
    std::vector<double> seen;
    Futures futures(candidates_, components_);
    Pace pace(*model, data.rows());
    for (std::size_t time = data.rows(); time-- > 0; pace.end_step()) {
      history.load(time, before);
      model->read(data, time, seen);
      at_time(time, [&] { futures.retreat(before, seen, track.row(time)); });
    }
    track.exact = track.exact && futures.is_exact();
  }

  bool best_states(const CaseTable& data, std::vector<std::vector<StateCode>>& path) override {
    const auto& discrete = candidates_.discrete;
    History history(data.rows());
    FilterState state;
    Track track(model->layout, data.rows());
    // For each hypothesis: its parent, then the states that led from there.
    std::vector<double> links;
    MixtureEngine maximizer(model, partition_, components_);
    maximizer.maximize_ = true;
    maximizer.run(data, state, track, [&](const FilterState&, const FilterState&) {
      Candidates& found = maximizer.candidates_;
      links.clear();
      for (const Group& group : maximizer.groups_) {
        links.push_back(found.parents[group.lane]);
        for (const NodeId node : discrete)
          links.push_back(found.lanes.block().codes(node)[group.lane]);
      }
      history.push({links});
    });
    std::size_t best = 0;
    const auto score = [&](std::size_t at) {
      return std::pair(state.ranks[at], state.log_weights[at]);
    };
    for (std::size_t at = 1; at < state.ranks.size(); ++at)
      best = score(at) > score(best) ? at : best;
    for (std::size_t time = data.rows(); time-- > 0;) {
      const auto link = history.at(time, 0).subspan(best * (1 + discrete.size()));
      for (std::size_t at = 0; at < discrete.size(); ++at) path[discrete[at]][time] = link[1 + at];
      best = static_cast<std::size_t>(link[0]);
    }
    return track.exact;
  }

 private:
  /// Candidates that go on as one hypothesis, with the states of the one in `lane`.
  struct Group {
    std::uint32_t lane;
    double log_weight, rank;
  };

  double weigh(const FilterState& before, Seen seen, bool describes) {
    candidates_.list(before, seen);
    beliefs_.resize(candidates_.size() * belief_size_);
    const bool may_collapse = candidates_.size() > components_ && !maximize_;
    return candidates_.weigh(before, seen, beliefs_.data(),
                             {.nodes = describes,
                              .kept = may_collapse ? Kept::Now : Kept::Neither,
                              .maximize = maximize_,
                              .time = before.time});
  }

  double* belief(std::size_t lane) { return beliefs_.data() + lane * belief_size_; }

  /// Turns the candidates into hypotheses.
  void reduce(FilterState& after) {
    const std::size_t count = candidates_.size();
    const std::size_t valued = partition_.valued.size();
    values_.resize(valued * count);
    for (std::size_t at = 0; at < valued; ++at) {
      candidates_.lanes.store(model->present[partition_.valued[at]], &values_[at * count]);
    }
    groups_.clear();
    if (count == 1) {
      groups_.push_back({0, 0, 0});
      after.log_weights.assign(1, 0);
      after.ranks.assign(1, 0);
      after.values.swap(values_);
      after.beliefs.swap(beliefs_);
      return;
    }
    if (!find_groups()) after.exact = false;
    after.log_weights.clear();
    after.ranks.clear();
    after.beliefs.clear();
    after.values.resize(valued * groups_.size());
    for (std::size_t index = 0; index < groups_.size(); ++index) {
      const Group& group = groups_[index];
      after.log_weights.push_back(group.log_weight);
      after.ranks.push_back(group.rank);
      after.beliefs.insert(after.beliefs.end(), belief(group.lane), belief(group.lane + 1));
      for (std::size_t at = 0; at < valued; ++at) {
        after.values[at * groups_.size() + index] = values_[at * count + group.lane];
      }
    }
  }

  /// Returns whether nothing was lost.
  bool find_groups() {
    const std::size_t count = candidates_.size();
    const auto compare_states = [&](std::uint32_t one, std::uint32_t other) {
      for (std::size_t at = 0; at < values_.size(); at += count) {
        if (values_[at + one] != values_[at + other])
          return values_[at + one] < values_[at + other] ? -1 : 1;
      }
      return 0;
    };
    const auto compare_beliefs = [&](std::uint32_t one, std::uint32_t other) {
      return belief_size_ == 0
                 ? 0
                 : std::memcmp(belief(one), belief(other), belief_size_ * sizeof(double));
    };
    const auto score = [&](std::uint32_t lane) {
      return std::tuple(candidates_.ranks[lane], candidates_.log_weights[lane], lane);
    };
    order_.clear();
    for (std::uint32_t lane = 0; lane < count; ++lane) {
      if (candidates_.log_weights[lane] > kDead) order_.push_back(lane);
    }
    std::ranges::sort(order_, [&](std::uint32_t one, std::uint32_t other) {
      if (const int sign = compare_states(one, other)) return sign < 0;
      if (const int sign = compare_beliefs(one, other)) return sign < 0;
      return score(one) > score(other);
    });
    bool is_exact = true;
    for (std::size_t at = 0; at < order_.size();) {
      const std::size_t first = groups_.size();
      const std::uint32_t leader = order_[at];
      while (at < order_.size() && compare_states(leader, order_[at]) == 0) {
        // Candidates with the same future merge without loss.
        const std::uint32_t lane = order_[at];
        Group group{lane, candidates_.log_weights[lane], candidates_.ranks[lane]};
        double total = 1;
        for (++at; at < order_.size() && compare_states(lane, order_[at]) == 0 &&
                   compare_beliefs(lane, order_[at]) == 0;
             ++at) {
          if (maximize_ || candidates_.ranks[order_[at]] < group.rank) continue;
          total += std::exp(candidates_.log_weights[order_[at]] - group.log_weight);
        }
        if (total > 1) group.log_weight += std::log(total);
        groups_.push_back(group);
      }
      if (groups_.size() - first <= components_) continue;
      is_exact = false;
      if (maximize_) {
        keep_best_from(first);
      } else {
        merge_from(first);
      }
    }
    return is_exact;
  }

  static bool is_better(const Group& one, const Group& other) {
    return std::tie(one.rank, one.log_weight, one.lane) >
           std::tie(other.rank, other.log_weight, other.lane);
  }

  void keep_best_from(std::size_t first) {
    std::sort(groups_.begin() + first, groups_.end(), is_better);
    groups_.resize(first + components_);
  }

  void merge_from(std::size_t first) {
    std::vector<Group> parts(groups_.begin() + first, groups_.end());
    const Group best = *std::ranges::min_element(parts, is_better);
    std::erase_if(parts, [&](const Group& part) { return part.rank < best.rank; });
    const auto append = [&](const Group& part, double log_scale, Gaussians& gaussians) {
      // A weight stays positive, so that an outlying component is merged rather than lost.
      gaussians.weights.push_back(std::exp(std::max(part.log_weight - log_scale, -600.0)));
      candidates_.lanes.gaussians().append_kept(part.lane, gaussians.means, gaussians.covariances);
    };
    Gaussians all{partition_.kept.size(), {}, {}, {}};
    for (const Group& part : parts) append(part, best.log_weight, all);
    const std::vector<std::size_t> places = merge_groups(all, components_);
    groups_.resize(first);
    groups_.resize(first + std::ranges::max(places) + 1, {0, kDead, best.rank});
    for (std::size_t at = 0; at < parts.size(); ++at) {
      Group& group = groups_[first + places[at]];
      group.lane = parts[at].lane;
      group.log_weight = log_sum(group.log_weight, parts[at].log_weight);
    }
    for (std::size_t place = 0; first + place < groups_.size(); ++place) {
      if (std::ranges::count(places, place) == 1) continue;
      const Group& group = groups_[first + place];
      for (auto* numbers : {&all.weights, &all.means, &all.covariances}) numbers->clear();
      for (std::size_t at = 0; at < parts.size(); ++at) {
        if (places[at] == place) append(parts[at], group.log_weight, all);
      }
      to_belief(all.moments(), belief(group.lane));
    }
  }

  void to_belief(const Moments& moments, double* belief) const {
    const auto& [mean, covariance] = moments;
    const std::size_t width = mean.size();
    const Factored rows = regress(mean, factor_covariance(covariance, static_cast<int>(width)));
    for (std::size_t at = 0; at < width; ++at) {
      *belief++ = rows.variances[at];
      std::copy_n(&rows.slopes[at * width], width, belief);
      belief[at] = -1;
      belief = std::fill_n(belief + width, partition_.tail, rows.intercepts[at]);
    }
  }

  std::size_t components_;
  bool maximize_ = false;
  Candidates candidates_;
  const Partition& partition_;
  std::size_t belief_size_;
  /// By candidate, laid out as in a state.
  std::vector<double> beliefs_, values_;
  std::vector<std::uint32_t> order_;
  std::vector<Group> groups_;
};

}  // namespace

std::unique_ptr<ExactEngine> make_mixture_engine(std::shared_ptr<const SliceModel> model,
                                                 Partition partition, std::size_t components) {
  return std::make_unique<MixtureEngine>(std::move(model), std::move(partition), components);
}

}  // namespace bayesweave::temporal
