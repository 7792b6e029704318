cmake_minimum_required(VERSION 3.16)
project(tritonia_examples LANGUAGES C Fortran)

find_package(Tritonia 0.1 REQUIRED)

foreach(example athena_file burgers column_closure euler_bump heat_closure ocean sweep)
  add_executable(${example} ${example}.f90)
  target_link_libraries(${example} PRIVATE Tritonia::fortran)
endforeach()

add_executable(dynamics dynamics.c)
target_link_libraries(dynamics PRIVATE Tritonia::static)
