# Stands in for ROCr's package of the same name. The headers are ROCr's own.
include("${CMAKE_CURRENT_LIST_DIR}/../../cmake/wavelift/wavelift-config.cmake")
if(TARGET wavelift::hsa-runtime64 AND NOT TARGET hsa-runtime64::hsa-runtime64)
  add_library(hsa-runtime64::hsa-runtime64 INTERFACE IMPORTED)
  set_target_properties(hsa-runtime64::hsa-runtime64 PROPERTIES INTERFACE_LINK_LIBRARIES wavelift::hsa-runtime64)
endif()
