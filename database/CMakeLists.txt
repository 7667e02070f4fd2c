find_package(nlohmann_json REQUIRED)
hone_module(database PUBLIC hone_core hone_schedule PRIVATE hone_lower hone_target nlohmann_json::nlohmann_json)
