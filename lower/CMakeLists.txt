hone_module(lower PUBLIC hone_schedule hone_target)
