#include <pybind11/functional.h>

#include <cerrno>
#include <cstring>

#include "bayesweave/base/replacement.hpp"
#include "bayesweave/base/runtime.hpp"
#include "bayesweave/formats/bif.hpp"
#include "bayesweave/formats/declarations.hpp"
#include "bayesweave/temporal/file.hpp"
#include "common.hpp"

namespace bayesweave::bindings {
namespace {

void translate_file_errors(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const FormatError& error) {
    // The message may quote part of a character.
    py::set_error(py::module_::import("bayesweave.errors").attr("FormatError"),
                  py::bytes(error.what()).attr("decode")("utf-8", "replace"));
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
  }
}

Declarations::Entry& entry_of(const Declarations& declarations, const std::string& name) {
  if (Declarations::Entry* entry = declarations.find(name)) return *entry;
  throw py::key_error(name);
}

void bind_declarations(py::module_& module) {
  py::class_<Declarations>(module, "Declarations")
      .def(py::init<>())
      .def("declare", &Declarations::declare)
      .def("set_parents",
           [](Declarations& self, std::string_view name, const std::vector<std::string>& parents,
              int line) { self.set_parents(name, parents, line); })
      .def("count_rows",
           [](Declarations& self, const std::string& name) {
             return self.count_rows(entry_of(self, name));
           })
      .def("set_table",
           [](Declarations& self, const std::string& name, const Array& table,
              const std::function<int(std::size_t)>& line_of, double tolerance) {
             Declarations::set_table(entry_of(self, name), as_vector(table), line_of, tolerance);
           })
      .def("to_network", &Declarations::to_network);
  module.attr("ROUNDING") = Declarations::kRounding;
  module.def("excerpt", excerpt);
  module.def("parse_numbers",
             [](std::string_view text, std::size_t count, std::string_view name, int line) {
               py::array_t<double> numbers(count);
               if (const auto fault = parse_numbers(text, {numbers.mutable_data(), count}, name))
                 throw FormatError(line, *fault);
               return numbers;
             });
}

/// What the network found a node to be, for the formats that hold only tables and linear Gaussians.
void bind_analysis(py::module_& module) {
  module.def("node_table", [](const Network& network, std::string_view name) {
    const auto& table = network.node(network.id(name)).table;
    return table ? copy_array(*table) : py::array_t<double>(0);
  });
  module.def("node_gaussian", [](const Network& network, std::string_view name) {
    const LinearGaussian& gaussian = network.node(network.id(name)).gaussian;
    std::vector<std::string> inputs;
    inputs.reserve(gaussian.inputs.size());
    for (const Input& input : gaussian.inputs) inputs.push_back(network.variable(input.node).name);
    return std::tuple(inputs, gaussian.intercepts, copy_array(gaussian.coefficients),
                      gaussian.variances);
  });
}

const Registration kFiles(Layer::query, [](py::module_& module) {
  py::register_local_exception_translator(translate_file_errors);
  bind_declarations(module);
  bind_analysis(module);
  module.def("network_from_bif", network_from_bif, ReleaseGil());
  module.def("network_from_dsc", network_from_dsc, ReleaseGil());
  module.def("model_from_json", [](std::string_view text) {
    return py::cast(unlocked([&] { return model_from_json(text); }));
  });
  module.attr("MAX_NATIVE_BYTES") = kMaxNativeBytes;
  module.def("usable_memory", usable_memory);
  module.def("to_json", [](py::handle network) {
    // A copy: another thread may add to the network meanwhile.
    const auto model = network.cast<std::variant<Network, DynamicNetwork>>();
    return unlocked(
        [&] { return std::visit([](const auto& each) { return to_json(each); }, model); });
  });
  module.def("read_file", [](const py::bytes& path, std::size_t limit) {
    const std::string_view name = path;
    return py::bytes(unlocked([&] { return read_file(name, limit); }));
  });
  py::class_<Replacement>(module, "Replacement")
      .def(py::init(
          [](const py::bytes& path) { return std::make_unique<Replacement>(std::string(path)); }))
      .def("write",
           [](Replacement& self, const py::bytes& data) {
             const std::string_view content = data;
             unlocked([&] { self.write(content); });
           })
      .def("commit", &Replacement::commit, ReleaseGil())
      .def("discard", &Replacement::discard);
  module.def("replace_file", [](const py::bytes& path, const py::bytes& content) {
    const std::string_view name = path;
    const std::string_view bytes = content;
    unlocked([&] { replace_file(name, bytes); });
  });
});

}  // namespace
}  // namespace bayesweave::bindings
