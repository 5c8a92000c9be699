# A library that the end-to-end tests preload. It lies with their programs, and like them is never sanitized.
add_library(other_filesystem MODULE ${CMAKE_CURRENT_LIST_DIR}/other_filesystem.c)
target_compile_options(other_filesystem PRIVATE -fno-sanitize=all)
target_link_options(other_filesystem PRIVATE -fno-sanitize=all)
add_dependencies(test_programs other_filesystem)
set_target_properties(other_filesystem PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
