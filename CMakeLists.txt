cmake_minimum_required(VERSION 3.25)
# LLVM's package configuration runs C checks.
project(hone VERSION 0.1.0 LANGUAGES C CXX)

option(HONE_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HONE_WARNINGS_AS_ERRORS "Fail the build on any warning" OFF)
option(HONE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(HONE_FUZZ "Build only the importer's fuzzer, which needs Clang" OFF)

include(cmake/Settings.cmake)
include(cmake/Modules.cmake)

if(HONE_FUZZ)
  add_subdirectory(fuzz)
  return()
endif()

# A module uses only those before it.
foreach(module core runtime runner ir graph schedule gpu codegen database cost_model search driver cli)
  add_subdirectory(${module})
endforeach()

if(HONE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
