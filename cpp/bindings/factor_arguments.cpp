#include "factor_arguments.hpp"

#include "bayesweave/base/errors.hpp"

namespace bayesweave::bindings {
namespace {

std::string shown(py::handle value) { return py::str("{!r:.80}").format(value); }

bool is_masked(py::handle values) { return py::hasattr(values, "filled"); }

void refuse_set(py::handle values) {
  if (PyAnySet_Check(values.ptr()))
    throw ModelError(shown(values) + " is a set, which has no order; give a list");
}

}  // namespace

Factor owned(const AnyFactor& factor) {
  return std::visit(
      [](const auto* pointer) -> Factor {
        if (!pointer) throw ModelError("None is not a factor");
        return *pointer;
      },
      factor);
}

std::string to_name(py::handle name) {
  if (PyUnicode_Check(name.ptr()) && PyUnicode_IS_ASCII(name.ptr()))
    return name.cast<std::string>();
  return py::module_::import("bayesweave.arguments").attr("to_name")(name).cast<std::string>();
}

Names to_names(py::handle names) {
  if (!PyList_Check(names.ptr()) && !PyTuple_Check(names.ptr())) {
    if (PyUnicode_Check(names.ptr()) || py::hasattr(names, "_handle") ||
        !py::isinstance<py::iterable>(names)) {
      return {to_name(names)};
    }
    return to_names(py::list(py::reinterpret_borrow<py::object>(names)));
  }
  Names listed;
  for (const py::object name : py::reinterpret_borrow<py::sequence>(names))
    listed.push_back(to_name(name));
  return listed;
}

Assignment to_assignment(py::handle mapping) {
  Assignment assignment;
  for (auto& [name, observation] : to_evidence(mapping)) {
    if (auto* label = std::get_if<Label>(&observation)) {
      assignment.emplace_back(std::move(name), std::move(*label));
    } else if (auto* vector = std::get_if<std::vector<double>>(&observation)) {
      assignment.emplace_back(std::move(name), std::move(*vector));
    } else {
      throw EvidenceError("a factor takes a state, a number or a vector for '" + name + "'");
    }
  }
  return assignment;
}

Array to_array(py::handle values, const char* what) {
  const auto array = try_array(values);
  if (!array || is_masked(values))
    throw ModelError(what + (" must be numbers, not " + shown(values)));
  return *array;
}

Scope discrete_scope_of(py::handle names, const std::vector<py::ssize_t>& shape,
                        py::handle states) {
  refuse_set(names);
  const Names listed = to_names(names);
  if (listed.size() != shape.size()) {
    throw ModelError(shown(names) + " need an axis each, but the shape is " +
                     shown(py::tuple(py::cast(shape))));
  }
  Scope scope;
  for (std::size_t i = 0; i < shape.size(); ++i)
    scope.push_back({listed[i], static_cast<int>(shape[i])});
  if (states.is_none()) return scope;
  if (!PyDict_Check(states.ptr()))
    throw ModelError("states is a dict from names to lists of labels");
  for (const auto [key, labels] : py::reinterpret_borrow<py::dict>(states)) {
    Variable variable{to_name(key), {}};
    const auto axis = std::ranges::find(scope, variable.name, &Axis::name);
    if (axis == scope.end() || !py::isinstance<py::iterable>(labels) ||
        PyUnicode_Check(labels.ptr())) {
      throw ModelError("'" + variable.name +
                       "' must be one of the variables, with a list of labels");
    }
    refuse_set(labels);
    for (const py::handle label : labels) variable.states.push_back(to_label(label, variable.name));
    axis->variable = std::make_shared<const Variable>(std::move(variable));
  }
  return scope;
}

Scope continuous_scope_of(py::handle variables, py::ssize_t size) {
  refuse_set(variables);
  Scope scope;
  for (std::string& name : to_names(variables)) scope.push_back({std::move(name), 1});
  if (!PyDict_Check(variables.ptr())) {
    if (scope.size() == 1) scope[0].size = static_cast<int>(size);
    return scope;
  }
  auto axis = scope.begin();
  for (const auto [key, value] : py::reinterpret_borrow<py::dict>(variables)) {
    const auto label = try_label(value);
    const auto* count = label ? std::get_if<std::int64_t>(&*label) : nullptr;
    if (!count || *count != static_cast<int>(*count)) {
      throw ModelError("the size of '" + axis->name + "' is an integer, not " + shown(value));
    }
    axis++->size = static_cast<int>(*count);
  }
  return scope;
}

py::list names_in(const Scope& scope) {
  py::list names;
  for (const Axis& axis : scope) names.append(axis.name);
  return names;
}

py::dict sizes_in(const Scope& scope) {
  py::dict sizes;
  for (const Axis& axis : scope) sizes[py::str(axis.name)] = axis.size;
  return sizes;
}

py::dict labels_in(const Scope& scope) {
  py::dict labels;
  for (const Axis& axis : scope) {
    if (axis.variable) labels[py::str(axis.name)] = axis.variable->states;
  }
  return labels;
}

}  // namespace bayesweave::bindings
