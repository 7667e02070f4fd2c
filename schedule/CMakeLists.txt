find_package(nlohmann_json REQUIRED GLOBAL)
hone_module(schedule PUBLIC hone_ir PRIVATE hone_target nlohmann_json::nlohmann_json)
