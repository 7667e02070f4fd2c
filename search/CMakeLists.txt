hone_module(search PUBLIC hone_database hone_runner hone_space)
