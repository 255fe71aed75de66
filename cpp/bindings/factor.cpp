#include "bayesweave/factor/factor.hpp"

#include "bayesweave/base/errors.hpp"
#include "common.hpp"
#include "factor_arguments.hpp"

namespace bayesweave::bindings {
namespace {

using Hybrid = ConditionalCanonical;

/// Releasing the lock costs more than a small operation does.
template <class Work>
auto unlocked_if(bool is_large, const Work& work) {
  return is_large ? unlocked(work) : work();
}

double weight(const Table& factor) { return static_cast<double>(factor.size()); }
double weight(const Canonical& factor) { return static_cast<double>(factor.K().size()); }
double weight(const Hybrid& factor) {
  return 100.0 * factor.cells().size() * (1 + weight(factor.cells()[0]));
}

template <class Self>
Self exposed(Self factor) {
  return factor;
}
Factor exposed(Hybrid factor) { return simplest(std::move(factor)); }

/// What all three kinds have. Operands of one kind, the usual case, are tried first.
template <class Self>
void bind_operations(py::class_<Self>& self) {
  constexpr double kLarge = 1e4;
  const auto alike = [](auto operation) {
    return [operation](const Self& a, const Self& b) {
      return unlocked_if(weight(a) * weight(b) > kLarge, [&] { return exposed(operation(a, b)); });
    };
  };
  self.def("__mul__", alike(std::multiplies()), py::is_operator())
      .def("__truediv__", alike(std::divides()), py::is_operator())
      .def(
          "__mul__", [](const Self& a, const AnyFactor& b) { return multiply(a, owned(b)); },
          py::is_operator(), ReleaseGil())
      .def(
          "__truediv__", [](const Self& a, const AnyFactor& b) { return divide(a, owned(b)); },
          py::is_operator(), ReleaseGil())
      .def(
          "marginalize",
          [](const Self& factor, py::handle names) {
            const Names gone = to_names(names);
            return unlocked_if(weight(factor) > kLarge,
                               [&] { return exposed(factor.marginalize(gone)); });
          },
          py::arg("names"), "Sums or integrates the named variables out.")
      .def(
          "reduce",
          [](const Self& factor, py::handle evidence) {
            const Assignment values = to_assignment(evidence);
            return unlocked_if(weight(factor) > kLarge,
                               [&] { return exposed(factor.reduce(values)); });
          },
          py::arg("evidence"), "Holds some variables at their values, and drops them.")
      .def(
          "log_mass",
          [](const Self& factor) {
            return unlocked_if(weight(factor) > kLarge, [&] { return factor.log_mass(); });
          },
          "The log of the sum or integral over every variable.")
      .def(
          "normalized",
          [](const Self& factor) {
            return unlocked_if(weight(factor) > kLarge, [&] { return factor.normalized(); });
          },
          "The same factor with a mass of one.");
}

std::vector<py::ssize_t> shape_of(const Scope& scope) {
  std::vector<py::ssize_t> shape;
  for (const Axis& axis : scope) shape.push_back(axis.size);
  return shape;
}

py::array read_only(py::array array) {
  array.attr("setflags")(false);
  return array;
}

py::module_ python_factors() { return py::module_::import("bayesweave.factors"); }

void bind_table(py::class_<Table>& table) {
  table
      .def(py::init([](py::handle variables, py::handle values, py::handle states, py::handle log) {
             const auto flag = try_label(log);
             if (!flag || !std::holds_alternative<bool>(*flag))
               throw ModelError("log is True or False");
             const Array entries = to_array(values, "a table's values");
             Scope scope = discrete_scope_of(
                 variables, {entries.shape(), entries.shape() + entries.ndim()}, states);
             return std::get<bool>(*flag) ? Table::from_logs(std::move(scope), as_span(entries))
                                          : Table(std::move(scope), as_span(entries));
           }),
           py::arg("variables"), py::arg("values"), py::kw_only(), py::arg("states") = py::none(),
           py::arg("log") = false)
      .def_property_readonly("variables", [](const Table& self) { return names_in(self.scope()); })
      .def_property_readonly("states", [](const Table& self) { return labels_in(self.scope()); })
      .def_property_readonly("values",
                             [](const Table& self) {
                               Array out(shape_of(self.scope()));
                               self.values({out.mutable_data(), self.size()});
                               return read_only(out);
                             })
      .def_property_readonly("log_values",
                             [](const Table& self) {
                               Array out(shape_of(self.scope()));
                               self.log_values({out.mutable_data(), self.size()});
                               return read_only(out);
                             })
      .def(
          "maximize",
          [](const Table& self, py::handle names) {
            const Names gone = to_names(names);
            return unlocked_if(self.size() > 10'000,
                               [&] { return self.marginalize(gone, Combine::Maximum); });
          },
          py::arg("names"), "Keeps the greatest entry over the named variables.")
      .def(
          "reorder",
          [](const Table& self, py::handle names) { return self.reorder(to_names(names)); },
          py::arg("names"));
}

void bind_canonical(py::class_<Canonical>& canonical) {
  canonical
      .def(py::init([](py::handle variables, py::handle K, py::handle h, py::handle g) {
             const auto label = try_label(g);
             const auto constant = label ? as_number(*label) : std::nullopt;
             if (!constant) throw ModelError("g must be a number");
             return Canonical(continuous_scope_of(variables), as_vector(to_array(K, "K")),
                              as_vector(to_array(h, "h")), *constant);
           }),
           py::arg("variables"), py::arg("K"), py::arg("h"), py::arg("g") = 0.0)
      .def_static(
          "linear_gaussian",
          [](py::handle child, py::handle parents, py::handle A, py::handle intercept,
             py::handle cov) {
            const Array matrix = to_array(A, "A"), shift = to_array(intercept, "the intercept");
            const Axis axis{to_name(child), static_cast<int>(shift.size())};
            if (matrix.ndim() > 1 && matrix.shape(0) != axis.size) {
              throw ModelError("A needs a row for each entry of the intercept of '" + axis.name +
                               "'");
            }
            const Scope inputs =
                continuous_scope_of(parents, matrix.size() / std::max(axis.size, 1));
            return Canonical::linear_gaussian(axis, inputs, as_span(matrix), as_span(shift),
                                              as_span(to_array(cov, "the covariance")));
          },
          py::arg("child"), py::arg("parents"), py::arg("A"), py::arg("intercept"), py::arg("cov"),
          "The density of child ~ N(intercept + A @ parents, cov).")
      .def_static(
          "from_normal",
          [](py::handle variables, py::handle normal) {
            const auto core = python_factors()
                                  .attr("core_normal")(normal)
                                  .cast<std::shared_ptr<MultivariateNormal>>();
            return Canonical::from_normal(continuous_scope_of(variables, core->dimension()), *core);
          },
          py::arg("variables"), py::arg("normal"),
          "The density of a Normal or a MultivariateNormal.")
      .def_property_readonly("variables",
                             [](const Canonical& self) { return names_in(self.scope()); })
      .def_property_readonly("sizes", [](const Canonical& self) { return sizes_in(self.scope()); })
      .def_property_readonly("K",
                             [](py::handle self) {
                               const auto& factor = self.cast<const Canonical&>();
                               return view_array(std::span(factor.K()), self)
                                   .reshape({factor.h().size(), factor.h().size()});
                             })
      .def_property_readonly("h",
                             [](py::handle self) {
                               return view_array(std::span(self.cast<const Canonical&>().h()),
                                                 self);
                             })
      .def_property_readonly("g", &Canonical::g)
      .def(
          "to_normal",
          [](const Canonical& self) {
            return python_factors().attr("narrowed")(unlocked([&] { return self.to_normal(); }));
          },
          "A Normal for one scalar variable, and else a MultivariateNormal.")
      .def(
          "reorder",
          [](const Canonical& self, py::handle names) { return self.reorder(to_names(names)); },
          py::arg("names"));
}

void bind_hybrid(py::class_<Hybrid>& hybrid) {
  hybrid
      .def(py::init([](py::handle discrete, py::handle factors, py::handle states) {
             const py::array grid = py::module_::import("numpy").attr("array")(factors, "object");
             std::vector<Canonical> cells;
             for (const py::handle cell : grid.attr("flat")) {
               if (!py::isinstance<Canonical>(cell)) {
                 throw ModelError(
                     "the factors must be nested lists of Canonical, a level for each discrete "
                     "variable");
               }
               cells.push_back(cell.cast<Canonical>());
             }
             return Hybrid(
                 discrete_scope_of(discrete, {grid.shape(), grid.shape() + grid.ndim()}, states),
                 std::move(cells));
           }),
           py::arg("discrete"), py::arg("factors"), py::kw_only(), py::arg("states") = py::none())
      .def_property_readonly("discrete",
                             [](const Hybrid& self) { return names_in(self.discrete()); })
      .def_property_readonly("continuous",
                             [](const Hybrid& self) { return names_in(self.continuous()); })
      .def_property_readonly(
          "variables",
          [](const Hybrid& self) {
            return py::list(names_in(self.discrete()) + names_in(self.continuous()));
          })
      .def_property_readonly("states",
                             [](const Hybrid& self) { return labels_in(self.discrete()); })
      .def_property_readonly("factors",
                             [](const Hybrid& self) {
                               const py::array cells = py::module_::import("numpy").attr("array")(
                                   std::vector(self.cells()), "object");
                               return read_only(cells.attr("reshape")(shape_of(self.discrete())));
                             })
      .def(
          "collapse",
          [](const Hybrid& self, py::handle names) {
            const Names gone = to_names(names);
            return unlocked([&] { return simplest(self.collapse(gone)); });
          },
          py::arg("names"),
          "As marginalize, but matches the mass, mean and covariance of each mixture.")
      .def(
          "to_mixture",
          [](const Hybrid& self) {
            return python_factors().attr("narrowed")(
                unlocked([&] { return MultivariateMixture(self.to_mixture()); }));
          },
          "The Mixture of the continuous variables, with a component for each configuration.");
}

const Registration kFactors(Layer::factor, [](py::module_& module) {
  py::class_<Table> table(module, "Table",
                          "A non-negative function of discrete variables, with an axis for each.");
  py::class_<Canonical> canonical(module, "Canonical",
                                  "exp(-x'Kx/2 + h'x + g) over named scalars or vectors.");
  py::class_<Hybrid> hybrid(module, "ConditionalCanonical",
                            "A Canonical for each configuration of some discrete variables.");
  bind_table(table);
  bind_canonical(canonical);
  bind_hybrid(hybrid);
  bind_operations(table);
  bind_operations(canonical);
  bind_operations(hybrid);
});

}  // namespace
}  // namespace bayesweave::bindings
