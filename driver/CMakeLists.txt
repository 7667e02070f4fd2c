hone_module(driver
  PUBLIC hone_core hone_graph hone_search
  PRIVATE hone_codegen hone_database hone_runner hone_runtime)
target_include_directories(hone_driver SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(src/weight_preparation.cc PROPERTIES COMPILE_DEFINITIONS XXH_INLINE_ALL)

# libhone.so: the whole compiler, so that its users need none of the libraries that it does.
hone_shared_library(hone FILE hone ALIAS hone
  OBJECTS core runtime runner ir graph target schedule lower codegen database cost_model space
    search driver
  HEADERS core ir schedule cost_model space search driver
  # All else that the built-in spaces include.
  TOOLKIT core/arithmetic.h core/cache_line.h core/fail.h core/narrow_types.h core/printable.h
    core/scalar.h cost_model/estimates.h ir/attention.h ir/box.h ir/instruction.h ir/interpreter.h
    ir/interval.h ir/nodes.h ir/product.h ir/simplify.h ir/stage.h ir/stmt.h ir/traverse.h
    lower/lanes.h schedule/state.h schedule/three_products.h schedule/variance.h
    schedule/winograd.h space/neighbours.h target/gpu_facts.h target/instructions.h)
target_link_libraries(hone PRIVATE hone_driver)
target_compile_features(hone PUBLIC cxx_std_20)
# Programs are compiled again for each release, so its structs may grow.
set_target_properties(hone PROPERTIES SOVERSION ${PROJECT_VERSION})
add_dependencies(hone tune-runner)
