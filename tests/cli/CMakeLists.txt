add_library(stepper MODULE fixtures/stepper.cc)
target_compile_options(stepper PRIVATE -fno-sanitize=all)
target_link_options(stepper PRIVATE -fno-sanitize=all)
target_link_libraries(stepper PRIVATE ${CMAKE_DL_LIBS})

find_package(nlohmann_json REQUIRED)
hone_tests(cli hone_cli hone_database hone_runner hone_runtime nlohmann_json::nlohmann_json)
add_dependencies(cli_tests stepper tune)
target_compile_definitions(cli_tests PRIVATE
  STEPPER="$<TARGET_FILE:stepper>"
  STORED="${PROJECT_SOURCE_DIR}/tests/"
  TUNE="$<TARGET_FILE:tune>"
  TUNE_RUNNER="$<TARGET_FILE:tune-runner>")
