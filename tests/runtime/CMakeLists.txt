add_library(model_fixture MODULE fixtures/model.cc)
target_include_directories(model_fixture PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
# Like generated code, it leaves libm to whoever loads it.
target_compile_options(model_fixture PRIVATE -fno-sanitize=all)
target_link_options(model_fixture PRIVATE -fno-sanitize=all -nostdlib)

# The shared library comes first, so that it supplies the C API.
hone_tests(runtime hone_runtime_shared hone_runtime)
add_dependencies(runtime_tests model_fixture)
target_compile_definitions(runtime_tests PRIVATE
  MODEL_FIXTURE="$<TARGET_FILE:model_fixture>"
  STORED="${CMAKE_CURRENT_SOURCE_DIR}/stored/")
