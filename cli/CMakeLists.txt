find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

hone_module(cli
  PUBLIC hone_core hone_ir
  PRIVATE hone_codegen hone_database hone_driver hone_runtime CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(hone_cli SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(src/compile_cache.cc PROPERTIES COMPILE_DEFINITIONS XXH_INLINE_ALL)
hone_embed(hone_cli completion)
# It only parses flags, and CLI11 is slow to optimise.
set_source_files_properties(src/command_line.cc PROPERTIES COMPILE_OPTIONS -O0)

add_executable(tune main.cc)
add_executable(hone::tune ALIAS tune)
target_include_directories(tune PRIVATE src)
target_link_libraries(tune PRIVATE hone_cli)
add_dependencies(tune tune-runner)
