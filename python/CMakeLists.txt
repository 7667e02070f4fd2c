find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_runtime NB_SUPPRESS_WARNINGS arrays.cc device_tensor.cc runtime.cc)
target_link_libraries(_runtime PRIVATE hone_runtime fmt::fmt-header-only Python::NumPy)
target_link_options(_runtime PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _runtime DESTINATION hone)

if(NOT TARGET tune)
  return()
endif()

# The compiler comes as programs, so that its LLVM and protobuf never meet those of other packages.
find_package(Boost CONFIG REQUIRED)
add_library(hone_bridge STATIC bridge/peer.cc)
target_include_directories(hone_bridge PUBLIC . ${PROJECT_SOURCE_DIR}/runner/src ${PROJECT_SOURCE_DIR}/driver/include)
target_link_libraries(hone_bridge PUBLIC hone_search nlohmann_json::nlohmann_json)
add_executable(hone-compiler bridge/server.cc)
target_link_libraries(hone-compiler PRIVATE hone_bridge hone_driver)
install(TARGETS hone-compiler tune tune-runner DESTINATION hone/bin)

# Of the modules' files it takes only those that it calls, and so none that needs LLVM or protobuf.
file(GLOB sources CONFIGURE_DEPENDS library/*.cc)
nanobind_add_module(library NB_SUPPRESS_WARNINGS bridge/remote_compiler.cc ${sources})
target_link_libraries(library PRIVATE hone_bridge Boost::headers)
target_link_options(library PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(hone-compiler library tune tune-runner PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

get_target_property(headers hone HEADER_SET)
list(FILTER headers INCLUDE REGEX "/include/hone/[a-z_]+[.]h$")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(text "")
foreach(header ${headers})
  file(READ ${header} own)
  string(APPEND text "R\"header(${own})header\"\n")
endforeach()
file(CONFIGURE OUTPUT generated/headers.inc CONTENT "@text@" @ONLY)
target_include_directories(library PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

nanobind_add_stub(library_stub MODULE library OUTPUT library.pyi
  PYTHON_PATH $<TARGET_FILE_DIR:library> DEPENDS library)
install(TARGETS library DESTINATION hone)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/library.pyi DESTINATION hone)
