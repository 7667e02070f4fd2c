find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_runtime NB_SUPPRESS_WARNINGS arrays.cc device_tensor.cc runtime.cc)
target_link_libraries(_runtime PRIVATE hone_runtime fmt::fmt-header-only Python::NumPy)
target_link_options(_runtime PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _runtime DESTINATION hone)

# The compiler comes as programs, so that its LLVM and protobuf never meet those of other packages.
if(TARGET tune)
  install(TARGETS tune tune-runner DESTINATION hone/bin)
  set_target_properties(tune tune-runner PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
