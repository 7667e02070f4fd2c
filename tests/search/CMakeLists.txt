hone_tests(search hone_search hone_codegen hone_runtime)
add_dependencies(search_tests tune-runner)
target_include_directories(search_tests PRIVATE ${PROJECT_SOURCE_DIR}/search/src)
