# These need the toolkit's headers, but no GPU.
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES include)
if(NOT CUDA_INCLUDE_DIR)
  message(STATUS "There is no CUDA Toolkit, so CUDA's tests are left out")
  return()
endif()

# Stand-ins for the driver and NVRTC, which run a kernel's text on the CPU.
set(emulation ${PROJECT_BINARY_DIR}/tests/cuda-emulation)
add_library(emulated_driver SHARED
  emulation/block.cc emulation/driver.cc emulation/hopper.cc emulation/launches.cc emulation/memory.cc emulation/ptx.cc)
add_library(emulated_nvrtc SHARED emulation/nvrtc.cc)
set_target_properties(emulated_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(emulated_nvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13)
target_compile_definitions(emulated_nvrtc PRIVATE
  COMPILER="${CMAKE_CXX_COMPILER}" HOST_HEADER="${CMAKE_CURRENT_SOURCE_DIR}/emulation/cuda_on_host.h")
foreach(library emulated_driver emulated_nvrtc)
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${emulation})
  target_include_directories(${library} SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
  target_link_libraries(${library} PRIVATE hone_runtime fmt::fmt)
  target_compile_options(${library} PRIVATE -O1)
endforeach()

hone_tests(cuda hone_driver hone_runtime)
target_link_options(cuda_tests PRIVATE LINKER:--no-as-needed)
target_link_libraries(cuda_tests PRIVATE emulated_driver emulated_nvrtc)
target_include_directories(cuda_tests SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
target_include_directories(cuda_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src ${PROJECT_SOURCE_DIR}/codegen/src/cuda)

add_executable(random_tune tools/random_tune.cc)
set_target_properties(random_tune PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_definitions(random_tune PRIVATE TUNE="$<TARGET_FILE:tune>")
target_link_libraries(random_tune PRIVATE hone_driver)

# Hone's layouts and descriptors against CuTe's, where CUTLASS's headers are at hand.
find_path(CUTLASS_INCLUDE_DIR cute/layout.hpp)
if(CUTLASS_INCLUDE_DIR)
  add_executable(cute_tests EXCLUDE_FROM_ALL cute/layouts_test.cc)
  set_target_properties(cute_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(cute_tests PRIVATE -O0)
  target_include_directories(cute_tests PRIVATE .)
  target_include_directories(cute_tests SYSTEM PRIVATE ${CUTLASS_INCLUDE_DIR} ${CUDA_INCLUDE_DIR} ${CUDA_INCLUDE_DIR}/cccl)
  target_link_libraries(cute_tests PRIVATE hone_target emulated_driver fmt::fmt GTest::gtest_main)
endif()

add_dependencies(cli_tests emulated_driver emulated_nvrtc)
target_compile_definitions(cli_tests PRIVATE CUDA_EMULATION="${emulation}")
