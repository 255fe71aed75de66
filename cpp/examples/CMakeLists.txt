# A project of its own, which is also built as part of the library's tests.
cmake_minimum_required(VERSION 3.24)
project(bayesweave_examples LANGUAGES CXX)

if(NOT TARGET bayesweave::bayesweave)
  find_package(bayesweave REQUIRED)
endif()
enable_testing()

foreach(example tour waste)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE bayesweave::bayesweave)
  add_test(NAME ${example} COMMAND ${example})
endforeach()
