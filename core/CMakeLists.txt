find_package(fmt REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
# What is deployed must need no library of fmt's. The compiler's modules, from ir on, use that
# library, with which they build faster.
hone_module(core PUBLIC Threads::Threads PRIVATE fmt::fmt-header-only ${CMAKE_DL_LIBS})
target_compile_definitions(hone_core PUBLIC HONE_VERSION="${PROJECT_VERSION}")
