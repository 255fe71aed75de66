#include "bayesweave/approximate/belief_propagation.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

const Registration kApproximate(Layer::exact, [](py::module_& module) {
  module.def("convergence", [](const Posterior& posterior) {
    const Convergence report = convergence(posterior);
    return std::tuple(report.iterations, report.updates, report.residual, report.damping,
                      report.largest_cluster);
  });
  py::class_<BeliefPropagation>(module, "BeliefPropagation")
      .def(py::init([](const Network& network, std::optional<double> damping, double tolerance,
                       std::int64_t max_iterations, std::int64_t components,
                       std::optional<double> largest_cluster) {
        return BeliefPropagation(network,
                                 {damping, tolerance, max_iterations, components, largest_cluster});
      }))
      .def("size", [](const BeliefPropagation& self) { return self.network().size(); })
      .def("query", [](const BeliefPropagation& self, const std::vector<std::string>& names,
                       py::handle mapping) {
        const Evidence evidence = to_evidence(mapping);
        const py::gil_scoped_release release;
        return self.query(names, evidence);
      });
});

}  // namespace
}  // namespace bayesweave::bindings
