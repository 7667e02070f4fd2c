hone_tests(ir hone_ir)
