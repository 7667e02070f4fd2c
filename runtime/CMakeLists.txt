find_package(nlohmann_json REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
# Only the headers: the driver is loaded when a model needs it.
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)

hone_module(runtime PUBLIC hone_core PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(hone_runtime SYSTEM PUBLIC ${DLPACK_INCLUDE_DIR} PRIVATE ${OPENCL_INCLUDE_DIR})

# libhone_runtime.so: the same objects, with only the C API visible.
add_library(hone_runtime_shared SHARED $<TARGET_OBJECTS:hone_runtime>)
set_target_properties(hone_runtime_shared PROPERTIES
  OUTPUT_NAME hone_runtime
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(hone_runtime_shared INTERFACE include ${DLPACK_INCLUDE_DIR})
target_link_libraries(hone_runtime_shared PRIVATE hone_core ${CMAKE_DL_LIBS})
target_link_options(hone_runtime_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
