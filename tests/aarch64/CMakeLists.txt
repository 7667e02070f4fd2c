# .ci/check-aarch64 builds this for AArch64, and runs it under qemu.
add_executable(run-model EXCLUDE_FROM_ALL run_model.cc ${PROJECT_SOURCE_DIR}/cli/src/npy.cc)
target_include_directories(run-model PRIVATE ${PROJECT_SOURCE_DIR}/cli/include)
target_link_libraries(run-model PRIVATE hone_runtime fmt::fmt-header-only)
