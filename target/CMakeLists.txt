find_package(LLVM 19.1 CONFIG REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
# The shared libLLVM links in a moment, and can live beside an OpenCL driver's own LLVM.
hone_module(target PUBLIC hone_ir PRIVATE hone_runtime LLVM nlohmann_json::nlohmann_json)
target_include_directories(hone_target SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
# Python's extension takes the other files, and must not load LLVM.
set_source_files_properties(src/gpu_targets.cc src/llvm_targets.cc src/names.cc src/processor_names.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
