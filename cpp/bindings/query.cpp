#include "bayesweave/query/inference.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

using Names = std::vector<std::string>;

/// Unlike Network::ids, takes an empty list for no node.
std::vector<NodeId> listed(const Inference& self, const Names& names) {
  return names.empty() ? std::vector<NodeId>() : self.network().ids(names);
}

void bind_inference(py::module_& module) {
  py::class_<Probability>(module, "Probability")
      .def_readonly("value", &Probability::value)
      .def_readonly("standard_error", &Probability::standard_error)
      .def_readonly("diagnostics", &Probability::diagnostics);
  py::class_<QueryOptions>(module, "QueryOptions")
      .def(py::init([](std::optional<std::uint64_t> seed, std::optional<double> tolerance,
                       std::optional<double> timeout, std::uint64_t first_row) {
             return QueryOptions{seed, tolerance, timeout.value_or(QueryOptions().timeout),
                                 first_row};
           }),
           py::arg("seed"), py::arg("tolerance"), py::arg("timeout"), py::arg("first_row") = 0);
  py::class_<Explanation>(module, "Explanation")
      .def_readonly("method", &Explanation::method)
      .def_readonly("exact", &Explanation::exact)
      .def_readonly("reason", &Explanation::reason)
      .def_readonly("seconds", &Explanation::seconds)
      .def_readonly("bytes", &Explanation::bytes);
  py::class_<Inference>(module, "Inference")
      .def(py::init<const Network&>())
      .def("network", &Inference::network)
      .def("engine_for",
           [](const Inference& self, py::handle seen) {
             const Findings findings = resolve(self.network(), to_evidence(seen));
             const py::gil_scoped_release released;
             return self.engine_for(self.network().ids({}), findings);
           })
      .def("query",
           [](const Inference& self, const Names& targets, py::handle seen,
              const QueryOptions& options) {
             const Evidence evidence = to_evidence(seen);
             const py::gil_scoped_release released;
             return self.query(targets, evidence, options);
           })
      .def("explain",
           [](const Inference& self, const Names& targets, py::handle seen,
              const QueryOptions& options) {
             const Evidence evidence = to_evidence(seen);
             const py::gil_scoped_release released;
             return self.explain(targets, evidence, options);
           })
      .def("probability",
           [](const Inference& self, py::handle asked, py::handle seen,
              const QueryOptions& options) {
             const Evidence event = to_evidence(asked);
             const Evidence evidence = to_evidence(seen);
             const py::gil_scoped_release released;
             return self.probability(event, evidence, options);
           })
      .def(
          "sample",
          [](const Inference& self, std::uint64_t n, py::handle seen, const QueryOptions& options) {
            const Evidence evidence = to_evidence(seen);
            const py::gil_scoped_release released;
            return self.sample(n, evidence, options);
          })
      .def(
          "query_batch",
          [](const Inference& self, const std::optional<Names>& names, const CaseTable& cases,
             const QueryOptions& options) {
            return self.query_batch(names ? self.network().ids(*names) : std::vector<NodeId>(),
                                    cases, options);
          },
          ReleaseGil(), "An empty list asks for every node, and None for the log evidence alone.")
      .def("d_separated",
           [](const Inference& self, const Names& first, const Names& second, const Names& given) {
             return self.dag().d_separated(listed(self, first), listed(self, second),
                                           listed(self, given));
           })
      .def("markov_blanket", [](const Inference& self, std::string_view name) {
        Names names;
        for (const NodeId node : self.dag().markov_blanket(self.network().id(name))) {
          names.push_back(self.network().variable(node).name);
        }
        return names;
      });
}

const Registration kQuery(Layer::query, bind_inference);

}  // namespace
}  // namespace bayesweave::bindings
