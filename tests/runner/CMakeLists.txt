add_library(kernel_fixture MODULE fixtures/kernel.cc)
target_include_directories(kernel_fixture PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
# Its faults are for the runner to find.
target_compile_options(kernel_fixture PRIVATE -fno-sanitize=all)
target_link_options(kernel_fixture PRIVATE -fno-sanitize=all)

hone_tests(runner hone_runner hone_runtime)
add_dependencies(runner_tests kernel_fixture tune-runner)
target_include_directories(runner_tests PRIVATE ${PROJECT_SOURCE_DIR}/runner/src)
target_compile_definitions(runner_tests PRIVATE
  KERNEL_FIXTURE="$<TARGET_FILE:kernel_fixture>"
  TUNE_RUNNER="$<TARGET_FILE:tune-runner>")
