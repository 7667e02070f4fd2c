foreach(name callers candidate_latency fma_limit read_bandwidth search_quality)
  add_executable(${name} ${name}.cc)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endforeach()

foreach(name candidate_latency search_quality)
  target_link_libraries(${name} PRIVATE hone_codegen hone_driver hone_runner)
  add_dependencies(${name} tune-runner)
endforeach()

target_link_libraries(callers PRIVATE hone::runtime hone_core fmt::fmt)
target_link_libraries(fma_limit PRIVATE hone_runtime fmt::fmt)
target_compile_options(fma_limit PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(read_bandwidth PRIVATE hone_runtime fmt::fmt)
