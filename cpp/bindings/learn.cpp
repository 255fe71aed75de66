#include "bayesweave/base/errors.hpp"
#include "bayesweave/learn/fit.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

using Variables =
    std::vector<std::tuple<std::string, std::vector<Label>, std::vector<std::string>>>;

void bind_learn(py::module_& module) {
  py::class_<FitReport>(module, "FitReport")
      .def_readonly("rows", &FitReport::rows)
      .def_readonly("rows_used", &FitReport::rows_used)
      .def_readonly("incomplete_rows", &FitReport::incomplete_rows)
      .def_readonly("log_likelihoods", &FitReport::log_likelihoods)
      .def_readonly("converged", &FitReport::converged)
      .def_readonly("notes", &FitReport::notes);
  module.def("outline_network", [](const Variables& variables) {
    std::vector<Outline> outlines;
    for (const auto& [name, states, parents] : variables)
      outlines.push_back({name, states, parents});
    return outline_network(outlines);
  });
  module.def(
      "fit",
      [](const Network& structure, const CaseTable& cases, const Array& weights, double prior,
         double pseudocount, double tolerance, std::int64_t max_iterations, std::int64_t starts,
         std::uint64_t seed) {
        const FitOptions options{as_span(weights), prior,  pseudocount, tolerance,
                                 max_iterations,   starts, seed};
        try {
          const Fitted fitted = unlocked([&] { return fit(structure, cases, options); });
          return std::tuple(fitted.network, fitted.report, std::string());
        } catch (const ConvergenceError& error) {
          const auto* fitted = std::any_cast<Fitted>(&error.result);
          if (fitted == nullptr) throw;
          return std::tuple(fitted->network, fitted->report, std::string(error.what()));
        }
      },
      "The network, its report, and why EM failed if it did.");
}

const Registration kLearn(Layer::query, bind_learn);

}  // namespace
}  // namespace bayesweave::bindings
