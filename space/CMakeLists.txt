hone_module(space PUBLIC hone_codegen hone_cost_model hone_lower)
