# The extension module and its type stubs, which are generated so that they cannot go stale.
find_package(pybind11 3.0 CONFIG REQUIRED HINTS ${package_hints})

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
target_link_libraries(_core PRIVATE bayesweave)
target_compile_options(_core PRIVATE -O2)
set_target_properties(_core PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
if(NOT SKBUILD)
  # A development build runs from the source tree.
  set_target_properties(_core PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/python/bayesweave")
endif()

set(stubs "${PROJECT_BINARY_DIR}/stubs")
add_custom_command(
  TARGET _core POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${stubs}"
  COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_FILE:_core> "${stubs}"
  COMMAND "${CMAKE_COMMAND}" -E chdir "${stubs}"
          "${Python_EXECUTABLE}" -m pybind11_stubgen _core --exit-code -o $<TARGET_FILE_DIR:_core>
  VERBATIM)

install(TARGETS _core LIBRARY DESTINATION bayesweave)
install(FILES $<TARGET_FILE_DIR:_core>/_core.pyi DESTINATION bayesweave)
