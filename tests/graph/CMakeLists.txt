hone_tests(graph hone_graph)
