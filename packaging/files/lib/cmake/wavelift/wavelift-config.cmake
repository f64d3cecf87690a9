# Defines wavelift::hsa-runtime64. The headers are ROCr's own.
find_path(HSA_INCLUDE_DIR hsa/hsa.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
if(NOT HSA_INCLUDE_DIR)
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE "hsa/hsa.h is missing: install libhsa-runtime-dev or set HSA_INCLUDE_DIR")
elseif(NOT TARGET wavelift::hsa-runtime64)
  get_filename_component(_wavelift_library "${CMAKE_CURRENT_LIST_DIR}/../../wavelift/libhsa-runtime64.so.1" ABSOLUTE)
  add_library(wavelift::hsa-runtime64 SHARED IMPORTED)
  set_target_properties(wavelift::hsa-runtime64 PROPERTIES
    IMPORTED_LOCATION "${_wavelift_library}"
    IMPORTED_SONAME libhsa-runtime64.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${HSA_INCLUDE_DIR}")
  unset(_wavelift_library)
endif()
