# Defines Tritonia::shared and Tritonia::static. In a project that has Fortran enabled, it also defines
# Tritonia::fortran: the module, built by that project's compiler. The module links to the shared
# library unless TRITONIA_STATIC is true.

get_filename_component(_tritonia "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET Tritonia::shared)
  add_library(Tritonia::shared SHARED IMPORTED)
  set_target_properties(Tritonia::shared PROPERTIES
    IMPORTED_LOCATION "${_tritonia}/lib/@SHARED@"
    INTERFACE_INCLUDE_DIRECTORIES "${_tritonia}/include")

  set(_tritonia_system "@SYSTEM_LIBRARIES@")
  separate_arguments(_tritonia_system)
  add_library(Tritonia::static STATIC IMPORTED)
  set_target_properties(Tritonia::static PROPERTIES
    IMPORTED_LOCATION "${_tritonia}/lib/libtritonia.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_tritonia}/include"
    INTERFACE_LINK_LIBRARIES "${_tritonia_system}")
  unset(_tritonia_system)
endif()

if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET Tritonia::fortran)
  add_library(tritonia_fortran STATIC EXCLUDE_FROM_ALL "${_tritonia}/include/tritonia.f90")
  add_library(Tritonia::fortran ALIAS tritonia_fortran)
  set_target_properties(tritonia_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/tritonia_modules"
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(tritonia_fortran PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/tritonia_modules")
  if(TRITONIA_STATIC)
    target_link_libraries(tritonia_fortran PUBLIC Tritonia::static)
  else()
    target_link_libraries(tritonia_fortran PUBLIC Tritonia::shared)
  endif()
endif()

unset(_tritonia)
