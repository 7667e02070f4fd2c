# Copy this folder anywhere to start a project of your own.
cmake_minimum_required(VERSION 3.25)
project(hone_examples LANGUAGES C CXX)

if(NOT TARGET hone::hone)
  find_package(hone REQUIRED)
endif()

foreach(name hand_schedule custom_space custom_rule custom_cost_model)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE hone::hone)
endforeach()

add_executable(deploy deploy.c)
target_link_libraries(deploy PRIVATE hone::runtime)
