cmake_minimum_required(VERSION 3.16)
project(tritonia_lammps LANGUAGES C CXX)

find_package(LAMMPS REQUIRED)
find_package(Tritonia 0.1 REQUIRED)

# LAMMPS loads each `*plugin.so` of the folders in LAMMPS_PLUGIN_PATH.
add_library(tritoniaplugin MODULE pair_tritonia.cpp plugin.cpp)
set_target_properties(tritoniaplugin PROPERTIES PREFIX "" SUFFIX ".so")
target_compile_features(tritoniaplugin PRIVATE cxx_std_17)
target_compile_definitions(tritoniaplugin PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
target_link_libraries(tritoniaplugin PRIVATE LAMMPS::lammps Tritonia::shared)
