// Conversions of an array's cells that would be slow in Python: labels to numbers, numbers to text.

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "common.hpp"

namespace bayesweave::bindings {
namespace {

using PositionArray = py::array_t<std::ptrdiff_t>;

const char* cell_at(const py::array& column, py::ssize_t row) {
  return static_cast<const char*>(column.data()) + (row * column.strides(0));
}

/// For cells that are equal when their bytes are: the first row of each, and each row's position
/// among those.
std::pair<PositionArray, PositionArray> number_by_bytes(const py::array& column) {
  PositionArray positions(column.shape(0));
  std::ptrdiff_t* const out = positions.mutable_data();
  std::vector<std::ptrdiff_t> firsts;
  std::unordered_map<std::string_view, std::ptrdiff_t> known;
  const auto width = static_cast<std::size_t>(column.itemsize());
  for (py::ssize_t row = 0, rows = positions.size(); row < rows; ++row) {
    const auto [entry, is_new] = known.try_emplace({cell_at(column, row), width}, known.size());
    if (is_new) firsts.push_back(row);
    out[row] = entry->second;
  }
  return {copy_array(firsts), positions};
}

/// `numbering[cell]` for each cell of an array of objects.
PositionArray number_objects(const py::array& column, const py::dict& numbering) {
  PositionArray positions(column.shape(0));
  std::ptrdiff_t* const out = positions.mutable_data();
  for (py::ssize_t row = 0, rows = positions.size(); row < rows; ++row) {
    PyObject* cell = nullptr;
    std::memcpy(static_cast<void*>(&cell), cell_at(column, row), sizeof(PyObject*));
    const py::object number = numbering[py::handle(cell != nullptr ? cell : Py_None)];
    out[row] = PyLong_AsSsize_t(number.ptr());
  }
  return positions;
}

/// As Python's `repr` spells each.
std::string spell_numbers(const Array& values, std::string_view separator) {
  std::string text;
  std::array<char, 32> digits{};
  for (const double value : as_span(values)) {
    const bool is_fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
    const auto form = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
    if (!text.empty()) text += separator;
    text.append(digits.data(),
                std::to_chars(digits.data(), digits.data() + digits.size(), value, form).ptr);
    if (is_fixed && value == std::floor(value)) text += ".0";
  }
  return text;
}

const Registration kColumns(Layer::base, [](py::module_& module) {
  module.def("number_by_bytes", number_by_bytes);
  module.def("spell_numbers", spell_numbers);
  module.def("number_objects", number_objects);
});

}  // namespace
}  // namespace bayesweave::bindings
