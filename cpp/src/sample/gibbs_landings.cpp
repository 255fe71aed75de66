#include "sample/gibbs_landings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sample/defence.hpp"
#include "sample/gaussian_noise.hpp"

namespace bayesweave {
namespace {

constexpr std::size_t kMostPlaces = 16;
/// A short path understates the spread of its mode.
constexpr double kPlaceWidening = 1.3;
/// A place with so much less log mass than the best is left out. The estimates are rough.
constexpr double kLogIrrelevance = 25;

struct ScoutedPlace {
  std::vector<double> path;
  Mode mode;
};

std::vector<double> path_of(const Scouts& scouts, std::span<const Input> scalars,
                            std::size_t lane) {
  std::vector<double> path;
  for (const Input& scalar : scalars) {
    const std::vector<double>& all = scouts.paths.at(scalar.node);
    for (std::size_t at = scalar.component * kChains + lane; at < all.size();
         at += all.size() / scouts.records)
      path.push_back(all[at]);
  }
  return path;
}

double mean_log_density(const Mode& mode, std::span<const double> path) {
  const std::vector<double> logs = mode.log_densities(path, kPlaceWidening);
  return std::reduce(logs.begin(), logs.end()) / logs.size();
}

}  // namespace

void Scouts::record(std::span<const NodeId> nodes) {
  ++records;
  for (const NodeId node : nodes) {
    for (int part = 0; part < group->model.network.variable(node).width(); ++part)
      std::copy_n(group->block.values(node, part), kChains, std::back_inserter(paths[node]));
  }
}

Landings::Landings(std::vector<Input> scalars, std::span<const Scouts> scouts,
                   std::span<const DensityPtr> densities)
    : scalars_(std::move(scalars)) {
  std::vector<ScoutedPlace> found;
  for (const Scouts& each : scouts) {
    Score score;
    for (const DensityPtr& density : densities) density->add(*each.group, score);
    const std::vector<double> weights(each.records, 1.0 / each.records);
    for (std::size_t lane = 0; lane < kChains; ++lane) {
      std::vector<double> path = path_of(each, scalars_, lane);
      const auto is_huge = [](double value) { return !(std::abs(value) < 1e100); };
      if (std::ranges::any_of(path, is_huge)) continue;
      Mode mode(path, weights);
      if (!(std::ranges::min(mode.spread.variances) > 1e-200)) continue;
      mode.level = mean_log_density(mode, path);
      mode.log_mass = score.log[lane] - mode.level;
      found.push_back({std::move(path), std::move(mode)});
    }
  }
  std::ranges::sort(found, std::greater(),
                    [](const ScoutedPlace& place) { return place.mode.log_mass; });
  for (const ScoutedPlace& place : found) {
    const auto covers = [&](const Mode& kept) {
      return place.mode.level - mean_log_density(kept, place.path) < 1.5 + 0.5 * scalars_.size();
    };
    if (place.mode.log_mass < found[0].mode.log_mass - kLogIrrelevance) break;
    if (std::ranges::none_of(places_, covers)) places_.push_back(place.mode);
    if (places_.size() == kMostPlaces) break;
  }
}

void Landings::draw(ChainGroup& group) const {
  const auto& random = kernels::active<kernels::Random>();
  Block& block = group.block;
  for (const Input& scalar : scalars_)
    random.normal(block.stream, group.lanes(), block.values(scalar.node, scalar.component));
  std::array<double, kChains> picks{};
  random.uniform(block.stream, group.lanes(), picks.data());
  for (std::size_t lane = 0; lane < group.lanes(); ++lane) {
    places_[static_cast<std::size_t>(picks[lane] * places_.size())].place(block, scalars_, lane,
                                                                          kPlaceWidening);
  }
}

std::vector<double> Landings::log_densities(ChainGroup& group) const {
  group.block.reset(group.lanes());
  const std::vector<double> values = noise_of(group.block, scalars_);
  std::vector<double> total = places_[0].log_densities(values, kPlaceWidening);
  std::array<double, kChains> spare{};
  for (const Mode& place : std::span(places_).subspan(1)) {
    add_in_logs(place.log_densities(values, kPlaceWidening).data(), total.data(), total.size(),
                spare.data());
  }
  const double log_scale = std::log(places_.size()) + scalars_.size() * kLogRootTwoPi;
  for (double& each : total) each -= log_scale;
  return total;
}

}  // namespace bayesweave
