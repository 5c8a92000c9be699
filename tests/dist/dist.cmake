# These tests need the build tree, so they run in place rather than through tests/e2e/launch.py.
add_test(NAME dist COMMAND /usr/bin/python3 -B -m pytest -q -rs --tb=short -p no:cacheprovider ${CMAKE_CURRENT_LIST_DIR})
set_tests_properties(dist PROPERTIES ENVIRONMENT TEST_BUILD=${PROJECT_BINARY_DIR} LABELS dist TIMEOUT 600)
