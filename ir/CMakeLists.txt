find_package(OpenSSL REQUIRED GLOBAL)
hone_module(ir PUBLIC hone_core fmt::fmt PRIVATE OpenSSL::Crypto)
