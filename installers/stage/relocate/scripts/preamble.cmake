# rocmup has relocated this file to the prefix in which it lies.
set(_rocmup_prefix "${CMAKE_CURRENT_LIST_DIR}")
while(NOT IS_DIRECTORY "${_rocmup_prefix}/.rocmup" AND NOT _rocmup_prefix STREQUAL "/")
  get_filename_component(_rocmup_prefix "${_rocmup_prefix}" DIRECTORY)
endwhile()
get_filename_component(_rocmup_tree "${_rocmup_prefix}" REALPATH)

