hone_module(search PUBLIC hone_database hone_runner hone_space)
# Python's extension takes just these, and must not load LLVM.
set_source_files_properties(src/blind_search.cc src/evolution.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
