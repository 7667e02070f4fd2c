hone_tests(graph hone_graph)
target_include_directories(graph_tests PRIVATE ${PROJECT_SOURCE_DIR}/graph/src)
set_source_files_properties(operator_table_test.cc PROPERTIES
  COMPILE_DEFINITIONS HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
