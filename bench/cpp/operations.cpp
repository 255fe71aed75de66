// Usage: bayesweave_bench MODEL TARGET [NAME VALUES]...
//
// Each line of input names an operation, and is answered with [seconds, result] for
// bench/suites/cpp.py. VALUES is a state, or numbers with commas between them.

#include <bayesweave/bayesweave.hpp>
#include <chrono>
#include <cstdio>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <string>

namespace bw = bayesweave;

namespace {

constexpr std::uint64_t kDraws = 1000;

bw::Observation observation(const bw::Variable& variable, const std::string& text) {
  if (variable.is_discrete()) return bw::Label(text);
  std::vector<double> values;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, ',');) values.push_back(std::stod(part));
  return variable.dimension == 0 ? bw::Observation(bw::Label(values[0])) : values;
}

}  // namespace

int main(int count, char** given) try {
  const std::vector<std::string> arguments(given + 1, given + count);
  bw::set_threads(1);
  const bw::Network net = bw::load_network(arguments.at(0));
  const std::vector<std::string> target{arguments.at(1)};
  bw::Evidence evidence;
  for (std::size_t at = 2; at + 1 < arguments.size(); at += 2) {
    const std::string& name = arguments[at];
    evidence.emplace_back(name, observation(net.variable(net.id(name)), arguments[at + 1]));
  }
  const bw::JunctionTree tree(net);
  const std::map<std::string, std::function<double()>> operations{
      {"load", [&] { return bw::load_network(arguments[0]).size(); }},
      {"first query", [&] { return bw::JunctionTree(net).query({}, evidence)->log_evidence(); }},
      {"repeated query", [&] { return tree.query({}, evidence)->log_evidence(); }},
      {"one target",
       [&] { return bw::VariableElimination(net).query(target, evidence)->log_evidence(); }},
      {"most_probable",
       [&] { return tree.most_probable(net.ids({}), bw::resolve(net, evidence)).size(); }},
      {"sample", [&] { return bw::PriorSampler(net, {.n = kDraws, .seed = 0}).sample().size(); }},
  };
  for (std::string name; std::getline(std::cin, name);) {
    const auto& operation = operations.at(name);
    const auto start = std::chrono::steady_clock::now();
    std::chrono::duration<double> taken{};
    double result = 0;
    int calls = 0;
    for (; taken < std::chrono::milliseconds(1); ++calls) {
      result = operation();
      taken = std::chrono::steady_clock::now() - start;
    }
    std::printf("[%.9g, %.17g]\n", taken.count() / calls, result);
    std::fflush(stdout);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
