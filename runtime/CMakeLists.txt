find_package(nlohmann_json REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# Only the headers: the driver is loaded when a model needs it.
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)

hone_module(runtime
  PUBLIC hone_core
  PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(hone_runtime SYSTEM
  PUBLIC ${DLPACK_INCLUDE_DIR}
  PRIVATE ${OPENCL_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
set_source_files_properties(src/weights.cc PROPERTIES COMPILE_DEFINITIONS XXH_INLINE_ALL)

# libhone_runtime.so: the same objects, with only the C API visible.
hone_shared_library(hone_runtime_shared FILE hone_runtime ALIAS runtime OBJECTS runtime HEADERS runtime)
target_include_directories(hone_runtime_shared SYSTEM INTERFACE ${DLPACK_INCLUDE_DIR})
target_link_libraries(hone_runtime_shared PRIVATE hone_core ${CMAKE_DL_LIBS})
set_target_properties(hone_runtime_shared PROPERTIES SOVERSION 0)
# Its size is part of its promise, and its symbols are a third of that.
target_link_options(hone_runtime_shared PRIVATE $<$<CONFIG:Release>:-s>)
