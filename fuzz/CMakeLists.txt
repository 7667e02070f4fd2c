add_compile_options(-fsanitize=fuzzer-no-link)
foreach(module core ir graph)
  add_subdirectory(${PROJECT_SOURCE_DIR}/${module} ${module})
endforeach()

add_executable(fuzz-import import_fuzzer.cc)
target_link_libraries(fuzz-import PRIVATE hone_graph)
target_link_options(fuzz-import PRIVATE -fsanitize=fuzzer)
