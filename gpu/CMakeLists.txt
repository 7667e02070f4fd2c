hone_module(gpu PUBLIC hone_ir)
