hone_tests(driver hone_codegen hone_database hone_driver hone_runtime)
add_dependencies(driver_tests tune-runner)
