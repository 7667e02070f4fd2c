cmake_minimum_required(VERSION 3.25)
# LLVM's package configuration runs C checks.
project(hone VERSION 0.1.0 LANGUAGES C CXX)

option(HONE_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HONE_WARNINGS_AS_ERRORS "Fail the build on any warning" OFF)
option(HONE_FUZZ "Build the fuzzers, which need Clang" OFF)
set(HONE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
set(HONE_UP_TO cli CACHE STRING "The last module to build: runtime or runner need no LLVM or XGBoost")

include(cmake/Settings.cmake)
include(cmake/Modules.cmake)

# A module uses only those before it.
foreach(module core runtime runner ir graph schedule gpu codegen database cost_model search driver cli)
  add_subdirectory(${module})
  if(module STREQUAL HONE_UP_TO)
    break()
  endif()
endforeach()

if(HONE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(TARGET tune)
    add_subdirectory(bench)
  endif()
endif()
if(HONE_FUZZ OR (HONE_TESTS AND TARGET tune))
  add_subdirectory(fuzz)
endif()
