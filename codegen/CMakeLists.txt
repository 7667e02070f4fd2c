find_package(LLVM 19.1 CONFIG REQUIRED GLOBAL)
find_package(LLD CONFIG REQUIRED GLOBAL HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
find_package(nlohmann_json REQUIRED GLOBAL)
hone_module(codegen PUBLIC hone_lower PRIVATE hone_runtime lldELF lldCommon LLVM nlohmann_json::nlohmann_json)
target_include_directories(hone_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

# The built-in backends are files like a user's own, carried inside the program.
hone_embed(hone_codegen backends)

# Python's extension takes just this, and must not load LLVM.
set_source_files_properties(src/backend.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
