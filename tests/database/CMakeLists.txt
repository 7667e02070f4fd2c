hone_tests(database hone_database hone_target)
target_compile_definitions(database_tests PRIVATE STORED_DATABASES="${CMAKE_CURRENT_SOURCE_DIR}/stored")
