hone_module(search
  PUBLIC hone_codegen hone_cost_model hone_database hone_runner hone_schedule
  PRIVATE hone_gpu)
