# hone_module(NAME [PUBLIC libraries...] [PRIVATE libraries...])
# Makes the library hone_NAME from the current folder: include/ is for others, src/ for itself.
function(hone_module name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
  add_library(hone_${name} STATIC ${sources})
  target_include_directories(hone_${name} PUBLIC include PRIVATE src)
  target_link_libraries(hone_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# hone_tests(NAME libraries...)
# Makes the GoogleTest program NAME_tests from the current folder.
function(hone_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_tests ${sources})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  # Test code is run once and compiled often.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()
