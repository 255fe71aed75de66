#include <pybind11/native_enum.h>

#include "bayesweave/base/errors.hpp"
#include "bayesweave/base/state_finder.hpp"
#include "bayesweave/distribution/conditional.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

std::vector<Label> to_states(const py::sequence& states) {
  std::vector<Label> labels;
  labels.reserve(states.size());
  for (const py::object state : states) {
    auto label = try_label(state);
    if (!label) {
      throw ModelError("a state is a string, an integer or a boolean, not " +
                       py::repr(state).cast<std::string>());
    }
    labels.push_back(std::move(*label));
  }
  return labels;
}

struct Finder {
  Handle handle;
  StateFinder find;
};

/// Takes a number as it is, since an Expression made in Python costs more than the call.
using Operand = std::variant<double, Expression>;

Expression term_of(const Operand& operand) {
  return std::visit([](const auto& value) { return Expression(value); }, operand);
}

void bind_expression(py::module_& module) {
  py::class_<Expression> expression(module, "Expression");
  expression.def(py::init<double>()).def("constant", &Expression::constant);

  using Unary = Expression (*)(const Expression&);
  using Binary = Expression (*)(const Expression&, const Expression&);
  // Named as NumPy's functions are.
  const std::pair<const char*, Unary> unary[] = {
      {"negative", operator-}, {"logical_not", operator~}, {"exp", exp}, {"log", log},
      {"sqrt", sqrt},          {"absolute", abs},          {"sin", sin}, {"cos", cos},
      {"tanh", tanh}};
  const std::pair<const char*, Binary> binary[] = {
      {"add", operator+},       {"subtract", operator-},       {"multiply", operator*},
      {"divide", operator/},    {"less", operator<},           {"less_equal", operator<=},
      {"greater", operator>},   {"greater_equal", operator>=}, {"equal", equal},
      {"not_equal", not_equal}, {"logical_and", operator&},    {"logical_or", operator|},
      {"power", pow},           {"arctan2", arctan2},          {"minimum", minimum},
      {"maximum", maximum}};
  for (const auto& [name, function] : unary) module.def(name, function);
  for (const auto& entry : binary) {
    module.def(entry.first, [function = entry.second](const Operand& x, const Operand& y) {
      return function(term_of(x), term_of(y));
    });
  }

  py::class_<Finder>(module, "StateFinder")
      .def("__call__", [](const Finder& self, py::handle label) {
        return self.find(to_label(label, self.handle.name()));
      });
  py::class_<Handle>(module, "Handle")
      .def_property_readonly("name", &Handle::name)
      .def_property_readonly("states",
                             [](const Handle& handle) { return handle.variable()->states; })
      .def_property_readonly("state_count",
                             [](const Handle& handle) { return handle.variable()->state_count(); })
      .def_property_readonly("dimension",
                             [](const Handle& handle) { return handle.variable()->dimension; })
      .def("state_finder",
           [](const Handle& handle) {
             const Variable& variable = *handle.variable();
             return Finder{handle, {variable.states, variable.name}};
           })
      .def("components", &Handle::components)
      .def("is_in", [](const Handle& handle,
                       py::handle label) { return handle.is(to_label(label, handle.name())); })
      .def("same_state", &Handle::same_state);

  module.def("where", where);
  module.def("select", [](const std::vector<Handle>& parents, Expressions options) {
    return select(parents, std::move(options));
  });
  module.def("affine", [](const Array& matrix, const Expressions& vector) {
    return affine(as_span(matrix), vector);
  });
}

void bind_conditional(py::module_& module) {
  py::native_enum<Form>(module, "Form", "enum.Enum")
      .value("PLAIN", Form::Plain)
      .value("TABLE", Form::Table)
      .value("LOGITS", Form::Logits)
      .value("SD", Form::Sd)
      .value("VARIANCE", Form::Variance)
      .value("COVARIANCE", Form::Covariance)
      .value("PRECISION", Form::Precision)
      .finalize();
  py::native_enum<Family>(module, "Family", "enum.Enum")
      .value("CATEGORICAL", Family::Categorical)
      .value("NORMAL", Family::Normal)
      .value("MULTIVARIATE_NORMAL", Family::MultivariateNormal)
      .value("POINT_MASS", Family::PointMass)
      .value("CASE", Family::Case)
      .value("MIXTURE", Family::Mixture)
      .value("NOISY_MAX", Family::NoisyMax)
      .value("UNIFORM", Family::Uniform)
      .value("LOG_NORMAL", Family::LogNormal)
      .value("EXPONENTIAL", Family::Exponential)
      .value("GAMMA", Family::Gamma)
      .value("BETA", Family::Beta)
      .value("STUDENT_T", Family::StudentT)
      .value("LAPLACE", Family::Laplace)
      .value("WEIBULL", Family::Weibull)
      .value("TRUNCATED_NORMAL", Family::TruncatedNormal)
      .value("POISSON", Family::Poisson)
      .value("BINOMIAL", Family::Binomial)
      .finalize();
  py::classh<Conditional>(module, "Conditional")
      .def_readonly("family", &Conditional::family)
      .def_readonly("form", &Conditional::form)
      .def_readonly("states", &Conditional::states)
      .def_readonly("dimension", &Conditional::dimension)
      .def_readonly("given", &Conditional::given)
      .def_readonly("parameters", &Conditional::parameters)
      .def_readonly("cases", &Conditional::cases)
      .def_property_readonly("numbers",
                             [](const Conditional& self) { return copy_array(self.numbers); });

  module.def("categorical_table",
             [](const py::sequence& states, const Array& table, std::vector<Handle> given) {
               return categorical(to_states(states), as_vector(table), std::move(given));
             });
  module.def("categorical", [](const py::sequence& states, Form form, Expressions parameters) {
    return categorical(to_states(states), form, std::move(parameters));
  });
  module.def("normal_sd", [](const Operand& mean, const Operand& sd) {
    return normal(term_of(mean), Sd{term_of(sd)});
  });
  module.def("normal_var", [](const Operand& mean, const Operand& var) {
    return normal(term_of(mean), Var{term_of(var)});
  });
  module.def("multivariate_normal", [](Expressions mean, Form form, const Array& matrix) {
    return form == Form::Precision
               ? multivariate_normal(std::move(mean), Precision{as_vector(matrix)})
               : multivariate_normal(std::move(mean), Cov{as_vector(matrix)});
  });
  module.def("varying_multivariate_normal",
             py::overload_cast<Expressions, Form, const Expressions&>(multivariate_normal));
  module.def("deterministic", deterministic);
  module.def("point_mass", py::overload_cast<Expression>(point_mass));
  module.def("vector_point_mass", py::overload_cast<Expressions>(point_mass));
  module.def("choose", choose);
  module.def("parametric", parametric);
  module.def("mixture", mixture);
  module.def("noisy_max", [](const py::sequence& states, std::vector<Handle> given,
                             const Array& effects, const Array& leak) {
    return noisy_max(to_states(states), std::move(given), as_span(effects), as_vector(leak));
  });
}

const Registration kExpression(Layer::expression, [](py::module_& module) {
  bind_expression(module);
  bind_conditional(module);
});

}  // namespace
}  // namespace bayesweave::bindings
