# These link only what users do.
hone_tests(library hone::hone)
add_dependencies(library_tests tune hand_schedule custom_space custom_rule custom_cost_model deploy)
target_compile_definitions(library_tests PRIVATE
  PROGRAMS="$<TARGET_FILE_DIR:tune>/"
  EXAMPLES="$<TARGET_FILE_DIR:deploy>/"
  SMALL_CNN="${PROJECT_SOURCE_DIR}/examples/small_cnn/")
