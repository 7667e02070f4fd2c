hone_tests(golden hone_space)
target_compile_definitions(golden_tests PRIVATE GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/files")
