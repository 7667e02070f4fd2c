find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

hone_module(cli
  PUBLIC hone_core hone_ir
  PRIVATE hone_codegen hone_database hone_driver hone_runtime nlohmann_json::nlohmann_json)

add_executable(tune main.cc)
target_include_directories(tune PRIVATE src)
# It only parses flags, and CLI11 is slow to optimise.
target_compile_options(tune PRIVATE -O0)
target_link_libraries(tune PRIVATE hone_cli hone_runtime CLI11::CLI11)
add_dependencies(tune tune-runner)
