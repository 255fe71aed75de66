// The core's objects taken apart and put together, for pickling.py. A pickle is trusted.

#include <pybind11/functional.h>

#include <algorithm>

#include "bayesweave/model/batch.hpp"
#include "bayesweave/model/file.hpp"
#include "bayesweave/model/samples.hpp"
#include "bayesweave/model/stored_posterior.hpp"
#include "bayesweave/temporal/track.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

using VariablePtr = std::shared_ptr<const Variable>;
using LayoutPtr = std::shared_ptr<const Layout>;

void bind_model(py::module_& module) {
  py::classh<Variable>(module, "Variable")
      .def(py::init<std::string, std::vector<Label>, int>())
      // A deep copy of a handle or a distribution stays valid in the original network.
      .def("__deepcopy__",
           [](py::handle self, py::handle /*memo*/) {
             return py::reinterpret_borrow<py::object>(self);
           })
      .def("parts", [](const Variable& self) {
        return py::make_tuple(self.name, self.states, self.dimension);
      });
  module.def("variable_of", &Handle::variable);
  module.def("handle_of", [](VariablePtr variable) { return Handle(std::move(variable)); });
  module.def(
      "network_from_json",
      [](std::string_view text, const std::vector<Handle>& handles) {
        return network_from_json(text, handles);
      },
      ReleaseGil());
  module.def("term_parts", [](const Expression& expression) {
    const Term& term = expression.term();
    const auto own = py::make_tuple(static_cast<int>(term.operation), term.is_boolean,
                                    term.component, term.numbers);
    return py::tuple(
        py::make_tuple(reinterpret_cast<std::uintptr_t>(&term), own, term.variable, term.operands));
  });
  module.def("make_term",
             [](int operation, bool is_boolean, int component, std::vector<double> numbers,
                VariablePtr variable, Expressions operands) {
               Term term;
               term.operation = static_cast<Operation>(operation);
               term.is_boolean = is_boolean;
               term.component = component;
               term.numbers = std::move(numbers);
               term.variable = std::move(variable);
               term.operands = std::move(operands);
               return Expression(std::move(term));
             });
}

/// The evidence that resolves to a posterior's findings.
py::dict evidence_of(const Posterior& posterior) {
  const auto kinds = py::module_::import("bayesweave.evidence");
  py::dict evidence;
  for (const Finding& finding : posterior.findings()) {
    const Variable& variable = posterior.layout()->network().variable(finding.node);
    const std::vector<double>& numbers = finding.numbers;
    py::object value;
    if (finding.kind == Finding::Kind::State) {
      value = py::cast(variable.states[finding.state]);
    } else if (finding.kind == Finding::Kind::Range) {
      value = kinds.attr("Interval")(numbers[0], numbers[1]);
    } else if (finding.kind == Finding::Kind::Values) {
      value = variable.dimension > 0 ? py::cast(numbers) : py::cast(numbers[0]);
    } else {
      py::dict weights;
      for (std::size_t at = 0; at < numbers.size(); ++at)
        weights[py::cast(variable.states[at])] = numbers[at];
      value = kinds.attr("Likelihood")(weights);
    }
    evidence[py::str(variable.name)] = value;
  }
  return evidence;
}

void bind_results(py::module_& module) {
  using Number = std::optional<double>;
  module.def("make_layout", [](const Network& network, const std::vector<std::string>& names) {
    return std::make_shared<const Layout>(
        network, names.empty() ? std::vector<NodeId>() : network.ids(names));
  });
  module.def("diagnostics_parts", [](const Diagnostics& self) {
    const auto& [method, exact, draws, ess, rhat, pareto_k, log_evidence_error] = self;
    return py::tuple(py::make_tuple(method, exact, draws, ess, rhat, log_evidence_error, pareto_k));
  });
  module.def("make_diagnostics", [](std::string method, bool exact, std::uint64_t draws, Number ess,
                                    Number rhat, double log_evidence_error, Number pareto_k) {
    return Diagnostics{std::move(method), exact, draws, ess, rhat, pareto_k, log_evidence_error};
  });
  module.def("evidence_of", evidence_of);
  module.def("make_posterior",
             [](const LayoutPtr& layout, const Array& values, const Array& errors,
                const Diagnostics& diagnostics, py::handle evidence, std::vector<Shape> shapes,
                Number log_evidence, std::function<PosteriorPtr()> again) -> PosteriorPtr {
               return std::make_shared<const StoredPosterior>(
                   layout, as_vector(values), as_vector(errors), diagnostics,
                   resolve(layout->network(), to_evidence(evidence)), std::move(shapes),
                   log_evidence, std::move(again));
             });
  // The caller fills the rest of these through their views.
  module.def("make_samples",
             [](const Network& network, std::size_t size, const Array& log_weights) {
               Samples samples(network, size, log_weights.size() > 0);
               std::ranges::copy(as_span(log_weights), samples.mutable_log_weights().begin());
               return samples;
             });
  module.def("make_batch", [](const LayoutPtr& layout, std::size_t rows, bool has_log_evidence,
                              const Array& errors) {
    BatchPosterior batch(layout, rows);
    batch.has_log_evidence = has_log_evidence;
    batch.errors = as_vector(errors);
    return batch;
  });
  module.def("make_track", [](const LayoutPtr& layout, std::size_t steps, std::size_t start,
                              double log_evidence, const std::string& method, bool exact) {
    Track track(layout, steps);
    track.start = start;
    track.log_evidence = log_evidence;
    track.method = method;
    track.exact = exact;
    return py::cast(std::move(track));
  });
}

const Registration kPickling(Layer::query, [](py::module_& module) {
  bind_model(module);
  bind_results(module);
});

}  // namespace
}  // namespace bayesweave::bindings
