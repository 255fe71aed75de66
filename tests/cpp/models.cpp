#include "models.hpp"

#include <numbers>
#include <random>

#include "check.hpp"

namespace bayesweave {
namespace {

/// The standard's distributions differ between libraries; its generators do not.
double chance(std::mt19937& random) { return static_cast<double>(random()) / 0x1p32; }

/// About two of `nodes`.
std::vector<Handle> some_of(const std::vector<Handle>& nodes, std::mt19937& random) {
  std::vector<Handle> picked;
  for (const Handle& node : nodes) {
    if (random() % (nodes.size() + 1) < 2) picked.push_back(node);
  }
  return picked;
}

int configurations(const std::vector<Handle>& parents) {
  int count = 1;
  for (const Handle& parent : parents) count *= parent.variable()->state_count();
  return count;
}

/// Given every discrete state: the chance of the states, and the joint Gaussian of all the nodes.
struct World {
  World(const Network& network, const std::vector<int>& states)
      : mean(network.size()), covariance(network.size(), mean) {
    for (NodeId id = 0; id < network.size(); ++id) {
      const Node& node = network.node(id);
      std::size_t row = 0;
      for (const NodeId parent : node.selectors)
        row = row * network.variable(parent).state_count() + states[parent];
      if (node.kind == NodeKind::Table) {
        weight *= (*node.table)[row * node.variable->state_count() + states[id]];
      } else {
        add(id, node.gaussian, row);
      }
    }
  }

  void add(NodeId id, const LinearGaussian& gaussian, std::size_t row) {
    const std::size_t inputs = gaussian.inputs.size();
    const auto combine = [&](const std::vector<double>& by_node) {
      double sum = 0;
      for (std::size_t at = 0; at < inputs; ++at)
        sum += gaussian.coefficients[row * inputs + at] * by_node[gaussian.inputs[at].node];
      return sum;
    };
    mean[id] = gaussian.intercepts[row] + combine(mean);
    for (NodeId other = 0; other < id; ++other)
      covariance[id][other] = covariance[other][id] = combine(covariance[other]);
    covariance[id][id] = gaussian.variances[row] + combine(covariance[id]);
  }

  void observe(NodeId id, double value) {
    const std::vector<double> shared = covariance[id];
    const double gap = value - mean[id];
    weight *= std::exp(-gap * gap / shared[id] / 2) / std::sqrt(2 * std::numbers::pi * shared[id]);
    for (std::size_t row = 0; row < mean.size(); ++row) {
      mean[row] += shared[row] / shared[id] * gap;
      for (std::size_t column = 0; column < mean.size(); ++column)
        covariance[row][column] -= shared[row] * shared[column] / shared[id];
    }
  }

  double weight = 1;
  std::vector<double> mean;
  std::vector<std::vector<double>> covariance;
};

bool next_states(const Network& network, std::vector<int>& states) {
  for (NodeId node = 0; node < network.size(); ++node) {
    if (++states[node] < network.variable(node).state_count()) return true;
    states[node] = 0;
  }
  return false;
}

}  // namespace

Network banded(int size, int band) {
  std::minstd_rand random(static_cast<unsigned>(size));
  Network network;
  std::vector<Handle> nodes;
  for (int node = 0; node < size; ++node) {
    const std::vector<Handle> given(nodes.end() - std::min(node, band), nodes.end());
    std::vector<double> table(3 * configurations(given), 0.1);
    for (std::size_t row = 0; row < table.size(); row += 3) {
      table[row] = static_cast<double>(random() % 4) / 5;
      table[row + 2] = 0.9 - table[row];
    }
    nodes.push_back(
        network.add("n" + std::to_string(node), categorical({"a", "b", "c"}, table, given)));
  }
  return network;
}

Network random_network(unsigned seed, int discrete, int continuous) {
  std::mt19937 random(seed);
  Network network;
  std::vector<Handle> tables;
  for (int node = 0; node < discrete; ++node) {
    const auto given = some_of(tables, random);
    std::vector<Label> states{0, 1, 2};
    states.resize(2 + random() % 2);
    std::vector<double> table;
    for (int row = configurations(given); row > 0; --row) {
      const double first = random() % 6 == 0 && !given.empty() ? 0 : 0.1 + 0.8 * chance(random);
      table.push_back(first);
      table.insert(table.end(), states.size() - 1, (1 - first) / (states.size() - 1));
    }
    tables.push_back(network.add("d" + std::to_string(node), categorical(states, table, given)));
  }
  std::vector<Handle> scalars;
  for (int node = 0; node < continuous; ++node) {
    const auto selectors = some_of(tables, random);
    const auto inputs = some_of(scalars, random);
    std::vector<Conditional> cases;
    for (int row = configurations(selectors); row > 0; --row) {
      Expression mean = 2 * chance(random) - 1;
      for (const Handle& input : inputs) mean = mean + (1.6 * chance(random) - 0.8) * input;
      cases.push_back(normal(mean, Var{0.5 + chance(random)}));
    }
    scalars.push_back(network.add("x" + std::to_string(node),
                                  selectors.empty() ? cases[0] : choose(selectors, cases)));
  }
  return network;
}

Evidence random_evidence(const Network& network, unsigned seed) {
  const Samples draw = PriorSampler(network, {.n = 1, .seed = seed}).sample();
  Evidence evidence;
  for (NodeId node = 1 + static_cast<NodeId>(seed % 3); node < network.size(); node += 3) {
    const Variable& variable = network.variable(node);
    evidence.emplace_back(variable.name, variable.is_discrete()
                                             ? variable.states[draw.code(node, 0)]
                                             : Label(draw.values(node)[0]));
  }
  return evidence;
}

Network every_family() {
  Network network;
  const Handle u = network.add("uniform", uniform(1, 3));
  const Handle p = network.add("beta", beta(2, 6));
  const Handle coin = network.add("coin", categorical({0, 1}, Form::Plain, {1 - p, p}));
  const Handle logit = network.add("logit", categorical({0, 1}, Form::Logits, {0, u - 2}));
  network.add("noisy_max",
              noisy_max({0, 1}, {coin, logit}, std::vector<double>{1, 0, 0.2, 0.8, 1, 0, 0.5, 0.5},
                        {0.9, 0.1}));
  network.add("normal", normal(u, Sd{p}));
  network.add("log_normal", log_normal(log(u), 0.5));
  network.add("exponential", exponential(1 / u));
  network.add("gamma", gamma(u, 4));
  network.add("student_t", student_t(7, u, p));
  network.add("laplace", laplace(maximum(u, 2), sqrt(p)));
  network.add("weibull", weibull(2, u));
  network.add("truncated_normal", truncated_normal(u, Sd{1}, u - p, u + p));
  network.add("poisson", poisson(pow(u, 4)));
  network.add("binomial", binomial(40, p));
  network.add("mixture", mixture({p, 1 - p}, {normal(4, Sd{1}), gamma(u, 1)}));
  network.add("choice", choose({coin}, {point_mass(0), exponential(0.25)}));
  network.add("vector", multivariate_normal({u, p}, Form::Covariance, {u, p, p, u}));
  network.add("formula", where(u > 2.5, sin(u) * sin(u) + cos(u) * cos(u), abs(u) - u));
  return network;
}

Enumeration enumerate(const Network& network, const Findings& findings) {
  Enumeration found;
  for (NodeId node = 0; node < network.size(); ++node)
    found.values.emplace_back(std::max(2, network.variable(node).state_count()));
  double total = 0;
  double best = 0;
  std::vector<int> states(network.size());
  do {
    if (std::ranges::any_of(findings,
                            [&](const Finding& one) { return states[one.node] != one.state; }))
      continue;
    World world(network, states);
    for (const Finding& finding : findings) {
      if (finding.kind == Finding::Kind::Values) world.observe(finding.node, finding.numbers[0]);
    }
    total += world.weight;
    best = std::max(best, world.weight);
    for (NodeId node = 0; node < network.size(); ++node) {
      auto& sums = found.values[node];
      if (network.variable(node).is_discrete()) {
        sums[states[node]] += world.weight;
      } else {
        sums[0] += world.weight * world.mean[node];
        sums[1] += world.weight * (world.covariance[node][node] + std::pow(world.mean[node], 2));
      }
    }
  } while (next_states(network, states));
  for (NodeId node = 0; node < network.size(); ++node) {
    auto& sums = found.values[node];
    for (double& sum : sums) sum /= total;
    if (!network.variable(node).is_discrete()) sums[1] -= sums[0] * sums[0];
  }
  found.log_evidence = std::log(total);
  found.log_best = std::log(best);
  return found;
}

void check_exact(const Posterior& posterior, const Enumeration& truth) {
  std::size_t at = 0;
  for (const NodeId target : posterior.layout()->targets()) {
    for (const double expected : truth.values[target])
      CHECK_NEAR(posterior.values()[at++], expected, 1e-9);
  }
  CHECK(at == posterior.values().size());
  CHECK_NEAR(posterior.log_evidence(), truth.log_evidence, 1e-9);
}

void check_sampled(const Posterior& posterior, const Enumeration& truth) {
  const Layout& layout = *posterior.layout();
  for (const NodeId target : layout.targets()) {
    const double error = posterior.standard_error(layout.network().variable(target).name)[0];
    CHECK(error < 0.1);
    CHECK_NEAR(posterior.values()[layout.offsets()[layout.position(target)]],
               truth.values[target][0], 5 * error + 1e-9);
  }
  if (posterior.diagnostics().rhat) return;  // chains give no log evidence
  CHECK_NEAR(posterior.log_evidence(), truth.log_evidence,
             5 * posterior.diagnostics().log_evidence_error + 1e-9);
}

Cases::Cases(const Samples& samples, double blank_share, const std::vector<NodeId>& hidden)
    : codes_(samples.network().size()), values_(samples.network().size()) {
  std::mt19937 random(samples.size());
  std::vector<CaseTable::Column> columns;
  for (NodeId node = 0; node < samples.network().size(); ++node) {
    if (std::ranges::count(hidden, node) > 0) continue;
    for (std::size_t row = 0; row < samples.size(); ++row) {
      const bool is_blank = chance(random) < blank_share;
      if (samples.network().variable(node).is_discrete()) {
        codes_[node].push_back(is_blank ? -1 : samples.code(node, row));
      } else {
        values_[node].push_back(is_blank ? NAN : samples.values(node)[row]);
      }
    }
    columns.push_back({node, codes_[node], values_[node]});
  }
  table_.emplace(samples.network(), samples.size(), columns);
}

}  // namespace bayesweave
