cmake_minimum_required(VERSION 3.25)
# LLVM's package configuration runs C checks.
project(hone VERSION 0.2.0 DESCRIPTION "An auto-tuning tensor compiler" LANGUAGES C CXX)

option(HONE_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HONE_INSTALL "Add the rules for cmake --install and cpack" ${PROJECT_IS_TOP_LEVEL})
option(HONE_PYTHON "Build the Python package's extension, which needs nanobind" OFF)
option(HONE_WARNINGS_AS_ERRORS "Fail the build on any warning" OFF)
option(HONE_FUZZ "Build the fuzzers, which need Clang" OFF)
set(HONE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
set(HONE_UP_TO cli CACHE STRING "The last module to build: runtime or runner need no LLVM or XGBoost")

include(cmake/Settings.cmake)
include(cmake/Modules.cmake)

# A module uses only those before it.
foreach(module core runtime runner ir graph target schedule lower codegen database cost_model
               space search driver cli)
  add_subdirectory(${module})
  if(module STREQUAL HONE_UP_TO)
    break()
  endif()
endforeach()

if(HONE_PYTHON)
  add_subdirectory(python)
endif()
if(HONE_INSTALL)
  include(cmake/Install.cmake)
endif()

if(HONE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(TARGET tune)
    add_subdirectory(bench)
    add_subdirectory(examples/library)
  endif()
endif()
if(HONE_FUZZ OR (HONE_TESTS AND TARGET tune))
  add_subdirectory(fuzz)
endif()
