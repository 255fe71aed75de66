#include "bayesweave/model/marginals.hpp"

#include "bayesweave/model/factors.hpp"
#include "common.hpp"
#include "factor_arguments.hpp"

namespace bayesweave::bindings {
namespace {

const Registration kMarginals(Layer::exact, [](py::module_& module) {
  module.def("dimension_and_shape", [](const Posterior& posterior, std::string_view name) {
    const Network& network = posterior.layout()->network();
    const NodeId node = network.id(name);
    return std::pair(network.variable(node).dimension, posterior.shape(node));
  });
  module.def("marginal", marginal, ReleaseGil());
  py::class_<JointPosterior>(module, "JointPosterior")
      .def(py::init<const Posterior&, const Names&>(), ReleaseGil())
      .def("table", &JointPosterior::table)
      .def("continuous", [](const JointPosterior& self) { return names_in(self.continuous()); })
      .def("given", [](const JointPosterior& self, py::handle states) {
        const Assignment assignment = to_assignment(states);
        return unlocked([&] { return self.given(assignment); });
      });
  module.def("network_factors", [](const Network& network) {
    return unlocked([snapshot = network] { return network_factors(snapshot); });
  });
  module.def("joint_gaussian", [](const Network& network) {
    return unlocked([snapshot = network] { return joint_gaussian(snapshot); });
  });
});

}  // namespace
}  // namespace bayesweave::bindings
