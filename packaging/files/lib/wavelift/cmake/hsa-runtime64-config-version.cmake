# The version of ROCr's library in ROCm 7.2, whose exports this one has.
set(PACKAGE_VERSION 1.18.0)
if(PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
