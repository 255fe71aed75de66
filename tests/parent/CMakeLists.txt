# An application that takes the library by add_subdirectory, and checks that nothing leaks into it.
cmake_minimum_required(VERSION 3.24)
project(parent LANGUAGES CXX)
enable_testing()

set(settings CMAKE_CXX_FLAGS CMAKE_BUILD_TYPE CMAKE_CXX_STANDARD CMAKE_CXX_VISIBILITY_PRESET
             CMAKE_POSITION_INDEPENDENT_CODE CMAKE_UNITY_BUILD)
foreach(name IN LISTS settings)
  set(before_${name} "${${name}}")
endforeach()

add_subdirectory(../.. bayesweave)

foreach(name IN LISTS settings)
  if(NOT "${${name}}" STREQUAL "${before_${name}}")
    message(FATAL_ERROR "bayesweave changed ${name}")
  endif()
endforeach()
get_target_property(options bayesweave INTERFACE_COMPILE_OPTIONS)
get_target_property(definitions bayesweave INTERFACE_COMPILE_DEFINITIONS)
get_directory_property(tests DIRECTORY ../.. TESTS)
get_directory_property(folders DIRECTORY ../.. SUBDIRECTORIES)
foreach(leak options definitions tests folders)
  if(${leak})
    message(FATAL_ERROR "bayesweave passed on ${leak}: ${${leak}}")
  endif()
endforeach()
add_test(NAME installs_nothing COMMAND "${CMAKE_COMMAND}" --install . --prefix prefix)
set_tests_properties(installs_nothing PROPERTIES FAIL_REGULAR_EXPRESSION "Installing|Up-to-date")

add_subdirectory(../../cpp/examples examples)

add_executable(threads ../cpp/main.cpp ../cpp/models.cpp ../cpp/threads.cpp)
target_include_directories(threads PRIVATE ../../cpp/src)
target_link_libraries(threads PRIVATE bayesweave::bayesweave)
add_test(NAME threads COMMAND threads)
