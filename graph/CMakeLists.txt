# Only ONNX's messages are used: its checker and shape inference are older than the files people have.
find_package(Protobuf REQUIRED GLOBAL)
find_package(ONNX CONFIG REQUIRED GLOBAL)
hone_module(graph PUBLIC hone_ir hone_runtime PRIVATE onnx_proto)
