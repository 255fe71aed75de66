#include <pybind11/native_enum.h>

#include "bayesweave/model/posterior.hpp"
#include "bayesweave/model/samples.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

std::vector<std::string> names_of(const Network& network, std::span<const NodeId> nodes) {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const NodeId node : nodes) names.push_back(network.variable(node).name);
  return names;
}

void bind_network(py::module_& module) {
  py::native_enum<NodeKind>(module, "NodeKind", "enum.Enum")
      .value("TABLE", NodeKind::Table)
      .value("LINEAR_GAUSSIAN", NodeKind::LinearGaussian)
      .value("GENERAL", NodeKind::General)
      .finalize();
  py::class_<Network>(module, "Network")
      .def(py::init<>())
      .def("copy", [](const Network& self) { return self; })
      .def("add", py::overload_cast<const std::string&, Conditional>(&Network::add))
      .def("intervene", &Network::intervene)
      .def("size", &Network::size)
      .def("has",
           [](const Network& self, std::string_view name) { return self.find(name).has_value(); })
      .def("handle", &Network::operator[])
      .def("names", [](const Network& self) { return names_of(self, self.ids({})); })
      .def("parents",
           [](const Network& self, std::string_view name) {
             return names_of(self, self.node(self.id(name)).parents);
           })
      .def("kind",
           [](const Network& self, std::string_view name) { return self.node(self.id(name)).kind; })
      .def("conditional", [](const Network& self, std::string_view name) {
        return self.node(self.id(name)).conditional;
      });
  module.def("fixed_at", [](const Handle& handle, py::handle value) {
    return fixed_at(*handle.variable(), to_label(value, handle.name()));
  });
}

void bind_posterior(py::module_& module) {
  py::native_enum<Shape>(module, "Shape", "enum.Enum")
      .value("GAUSSIAN", Shape::Gaussian)
      .value("MIXTURE", Shape::Mixture)
      .value("DRAWS", Shape::Draws)
      .finalize();
  py::classh<Layout>(module, "Layout")
      .def("network", [](const Layout& self) { return self.network(); })
      .def("names", [](const Layout& self) { return names_of(self.network(), self.targets()); })
      .def("size", [](const Layout& self) { return self.targets().size(); })
      .def("has", &Layout::contains)
      .def("place", [](const Layout& self, std::string_view name) {
        const NodeId node = self.network().id(name);
        const std::size_t at = self.position(node);
        return std::tuple(self.network().variable(node).states, self.offsets()[at],
                          self.offsets()[at + 1]);
      });
  py::class_<Diagnostics>(module, "Diagnostics")
      .def_readonly("method", &Diagnostics::method)
      .def_readonly("exact", &Diagnostics::exact)
      .def_readonly("draws", &Diagnostics::draws)
      .def_readonly("ess", &Diagnostics::ess)
      .def_readonly("pareto_k", &Diagnostics::pareto_k)
      .def_readonly("rhat", &Diagnostics::rhat)
      .def_readonly("log_evidence_error", &Diagnostics::log_evidence_error);
  py::classh<Posterior>(module, "Posterior")
      .def("layout", &Posterior::layout)
      .def("diagnostics", [](const Posterior& self) { return self.diagnostics(); })
      .def("values",
           [](py::handle self) { return view_array(self.cast<const Posterior&>().values(), self); })
      .def("errors",
           [](py::handle self) { return view_array(self.cast<const Posterior&>().errors(), self); })
      .def("standard_error",
           [](const Posterior& self, std::string_view name) {
             return copy_array(self.standard_error(name));
           })
      .def("observed",
           [](const Posterior& self) {
             std::vector<NodeId> nodes;
             for (const Finding& finding : self.findings()) nodes.push_back(finding.node);
             return names_of(self.layout()->network(), nodes);
           })
      .def("means", [](const Posterior& self) { return copy_array(self.means()); })
      .def("variances", [](const Posterior& self) { return copy_array(self.variances()); })
      .def("log_evidence", &Posterior::log_evidence, ReleaseGil())
      .def("shape", [](const Posterior& self, std::string_view name) {
        return self.shape(self.layout()->network().id(name));
      });
}

/// Codes or numbers, with a row for each draw.
py::array column_of(py::handle owner, std::string_view name) {
  const auto& samples = owner.cast<const Samples&>();
  const NodeId node = samples.network().id(name);
  const Variable& variable = samples.network().variable(node);
  std::vector<std::size_t> shape{samples.size()};
  if (variable.is_discrete()) {
    return {py::dtype(samples.code_bytes(node) == 1 ? "i1" : "i2"), shape, samples.column(node),
            owner};
  }
  std::vector<std::size_t> strides{sizeof(double)};
  if (variable.dimension > 0) {
    shape.push_back(variable.dimension);
    strides.push_back(samples.stride() * sizeof(double));
  }
  return {py::dtype::of<double>(), shape, strides, samples.column(node), owner};
}

void bind_samples(py::module_& module) {
  py::class_<Samples>(module, "Samples")
      .def("network", [](const Samples& self) { return self.network(); })
      .def("size", &Samples::size)
      .def("column", column_of)
      .def("log_weights",
           [](py::handle self) {
             return view_array(self.cast<const Samples&>().log_weights(), self);
           })
      .def("ess", &Samples::ess, ReleaseGil());
}

const Registration kModel(Layer::model, [](py::module_& module) {
  bind_network(module);
  bind_posterior(module);
  bind_samples(module);
});

}  // namespace
}  // namespace bayesweave::bindings
