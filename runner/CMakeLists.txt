find_package(Boost 1.74 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

hone_module(runner PUBLIC hone_core PRIVATE hone_runtime fmt::fmt-header-only Boost::headers OpenSSL::SSL)

add_executable(tune-runner tune_runner.cc)
target_include_directories(tune-runner PRIVATE src)
target_link_libraries(tune-runner PRIVATE hone_runner hone_runtime fmt::fmt-header-only)
