hone_module(driver
  PUBLIC hone_core hone_graph hone_search
  PRIVATE hone_codegen hone_database hone_runner hone_runtime)
