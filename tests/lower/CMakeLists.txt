hone_tests(lower hone_space hone_runtime)
target_compile_definitions(lower_tests PRIVATE STORED="${CMAKE_CURRENT_SOURCE_DIR}/stored")
