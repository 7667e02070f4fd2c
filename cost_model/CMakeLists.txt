find_package(Eigen3 REQUIRED NO_MODULE)
# XGBoost's own package configuration fails unless its command-line program is installed too.
find_path(XGBOOST_INCLUDE_DIR xgboost/c_api.h REQUIRED)
find_library(XGBOOST_LIBRARY xgboost REQUIRED)

hone_module(cost_model PUBLIC hone_lower PRIVATE Eigen3::Eigen ${XGBOOST_LIBRARY})
target_include_directories(hone_cost_model SYSTEM PRIVATE ${XGBOOST_INCLUDE_DIR})

# The trees are included by the assembler, which ccache does not follow; hence their hash.
set(trees ${CMAKE_CURRENT_SOURCE_DIR}/trained/trees.ubj)
file(SHA256 ${trees} trees_hash)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${trees})
set_source_files_properties(src/training.cc PROPERTIES
  COMPILE_DEFINITIONS "HONE_TRAINED_TREES=\"${trees}\";HONE_TREES_HASH=\"${trees_hash}\"")
