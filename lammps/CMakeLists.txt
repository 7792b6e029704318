cmake_minimum_required(VERSION 3.16)
project(tritonia_lammps LANGUAGES C CXX)

# Not by its own CMake package, whose paths are wrong in PyPI's wheel. The plug-in takes LAMMPS's
# symbols from the program that loads it.
find_path(LAMMPS_INCLUDE_DIR lammps/pair.h)
if(NOT LAMMPS_INCLUDE_DIR)
  message(FATAL_ERROR "no prefix in CMAKE_PREFIX_PATH has include/lammps/pair.h")
endif()
set(LAMMPS_SIZES SMALLBIG CACHE STRING "The sizes of LAMMPS's integers: SMALLBIG or BIGBIG")
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Tritonia 0.1 REQUIRED)

# LAMMPS loads each `*plugin.so` of the folders in LAMMPS_PLUGIN_PATH.
add_library(tritoniaplugin MODULE pair_tritonia.cpp plugin.cpp)
set_target_properties(tritoniaplugin PROPERTIES PREFIX "" SUFFIX ".so")
target_compile_features(tritoniaplugin PRIVATE cxx_std_17)
target_compile_definitions(tritoniaplugin PRIVATE LAMMPS_${LAMMPS_SIZES})
target_include_directories(tritoniaplugin SYSTEM PRIVATE ${LAMMPS_INCLUDE_DIR})
target_link_libraries(tritoniaplugin PRIVATE MPI::MPI_CXX Tritonia::shared)
