# allocations.cpp replaces operator new, which would blind the sanitizers to some faults, so it is a
# program of its own.
file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/(allocations|main|models)\\.cpp$")

add_compile_options(-O0)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_library(bayesweave_harness OBJECT main.cpp models.cpp)
target_include_directories(bayesweave_harness PUBLIC ../../cpp/src)
target_link_libraries(bayesweave_harness PUBLIC bayesweave::bayesweave)

add_executable(bayesweave_tests ${test_sources})
target_link_libraries(bayesweave_tests PRIVATE bayesweave_harness)
add_test(NAME core COMMAND bayesweave_tests)
add_test(NAME core_baseline COMMAND bayesweave_tests)
set_tests_properties(core_baseline PROPERTIES ENVIRONMENT BAYESWEAVE_ISA=baseline)

add_executable(bayesweave_allocations allocations.cpp)
target_link_libraries(bayesweave_allocations PRIVATE bayesweave_harness)
add_test(NAME allocations COMMAND bayesweave_allocations)
