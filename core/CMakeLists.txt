find_package(fmt REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
hone_module(core PUBLIC fmt::fmt Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(hone_core PUBLIC HONE_VERSION="${PROJECT_VERSION}")
