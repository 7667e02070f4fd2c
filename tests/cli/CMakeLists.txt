find_package(nlohmann_json REQUIRED)
hone_tests(cli hone_cli hone_database hone_runner hone_runtime nlohmann_json::nlohmann_json)
add_dependencies(cli_tests tune)
target_compile_definitions(cli_tests PRIVATE
  TUNE="$<TARGET_FILE:tune>"
  TUNE_RUNNER="$<TARGET_FILE:tune-runner>")
