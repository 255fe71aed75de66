cmake_minimum_required(VERSION 3.24)
project(bayesweave VERSION 0.1.0 LANGUAGES CXX)

option(BAYESWEAVE_PYTHON "Build the Python extension" OFF)
option(BAYESWEAVE_TESTS "Build the C++ tests and examples" OFF)
option(BAYESWEAVE_INSTALL "Install the library and its headers" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# A layer compiles several times faster as one unit, but work on the library wants file by file.
if(NOT DEFINED CMAKE_UNITY_BUILD AND NOT BAYESWEAVE_TESTS)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(BAYESWEAVE_PYTHON)
  # Eigen, pybind11 and nlohmann-json come from the interpreter's own packages.
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import sys; print(*(f'{p}/cmeel.prefix;{p}/pybind11;{p}/nlohmann_json' for p in sys.path if p), sep=';')"
    OUTPUT_VARIABLE package_hints OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
find_package(Eigen3 3.4 REQUIRED NO_MODULE HINTS ${package_hints})
find_package(Threads REQUIRED)
find_path(NLOHMANN_JSON_INCLUDE_DIR nlohmann/json.hpp HINTS ${package_hints} PATH_SUFFIXES include
          REQUIRED)

add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno)

file(GLOB sources CONFIGURE_DEPENDS cpp/src/*/*.cpp)
add_library(bayesweave STATIC ${sources})
add_library(bayesweave::bayesweave ALIAS bayesweave)
set_target_properties(bayesweave PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" layer "${source}")
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${layer})
endforeach()
target_compile_features(bayesweave PUBLIC cxx_std_20)
target_include_directories(bayesweave PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
                           PRIVATE cpp/src)
target_link_libraries(bayesweave PUBLIC $<BUILD_INTERFACE:Eigen3::Eigen> Threads::Threads)
# An application may instantiate Eigen under other flags; the library keeps its own copy apart.
target_compile_definitions(bayesweave PRIVATE Eigen=Eigen_core
                                              BAYESWEAVE_VERSION="${PROJECT_VERSION}")
# Naming one of the compiler's own folders would upset the order in which it searches them.
if(NOT NLOHMANN_JSON_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  set_source_files_properties(cpp/src/model/json.cpp PROPERTIES
                              COMPILE_OPTIONS "-isystem;${NLOHMANN_JSON_INCLUDE_DIR}")
endif()
include(cmake/kernels.cmake)

if(BAYESWEAVE_INSTALL)
  include(cmake/install.cmake)
endif()

if(BAYESWEAVE_PYTHON)
  include(cmake/python.cmake)
endif()

if(BAYESWEAVE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(cpp/examples)
  add_executable(bayesweave_bench EXCLUDE_FROM_ALL bench/cpp/operations.cpp)
  target_link_libraries(bayesweave_bench PRIVATE bayesweave)
endif()
