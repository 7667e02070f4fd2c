hone_tests(gpu hone_search hone_runtime)

add_library(greedy_kernels MODULE fixtures/greedy_kernels.cc)
target_include_directories(greedy_kernels SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
foreach(suite gpu_tests cli_tests)
  add_dependencies(${suite} greedy_kernels)
  target_compile_definitions(${suite} PRIVATE OPENCL_STAND_IN="$<TARGET_FILE:greedy_kernels>")
endforeach()
