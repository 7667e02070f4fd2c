hone_tests(gpu hone_search hone_gpu hone_runtime)
