hone_tests(database hone_database)
