cmake_minimum_required(VERSION 3.19)
project(agenttrace VERSION 0.1.0 LANGUAGES C)

option(AGENTTRACE_WERROR "Treat compiler warnings as errors" OFF)
option(AGENTTRACE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(AGENTTRACE_TESTS "Build the tests and benchmarks where cmocka is installed" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE PCRE2_CODE_UNIT_WIDTH=8 AGENTTRACE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    -Wno-format-nonliteral -Wwrite-strings -Wvla -fstack-protector-strong)
if(AGENTTRACE_WERROR)
  add_compile_options(-Werror)
endif()
if(AGENTTRACE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(${PROJECT_SOURCE_DIR})

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ limits.h HAS_GLIBC)
if(NOT HAS_GLIBC)
  add_compile_options(-include ${PROJECT_SOURCE_DIR}/policy/util/musl.h)
  add_link_options(-Wl,-z,stack-size=8388608) # musl's threads get 128 KiB otherwise
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(POLICY_LIBS REQUIRED IMPORTED_TARGET yaml-0.1 libpcre2-8 jansson nettle libutf8proc)
pkg_check_modules(AUDIT_LIBS REQUIRED IMPORTED_TARGET sqlite3 expat)
pkg_check_modules(TRACER_LIBS REQUIRED IMPORTED_TARGET libseccomp libcap libunwind-ptrace libunwind-generic
                  libevent_core zlib)
# libcurl is loaded only by `export --otlp`, and ncurses by `watch`, so only their headers are needed here.
find_path(CURL_HEADERS curl/curl.h REQUIRED)
# The same for OpenSSL 3, which only the gate loads, and only to speak TLS.
find_path(OPENSSL_HEADERS openssl/core.h REQUIRED)
find_path(CURSES_HEADERS curses.h REQUIRED)

# Every file below a data/ folder is compiled in; policy/util/resource.h finds it by its path.
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} policy/data/* audit/data/* cli/data/*)
set(blobs "")
set(rows "")
set(resource_files "")
foreach(name IN LISTS resources)
  string(MAKE_C_IDENTIFIER "resource_${name}" symbol)
  string(APPEND blobs "RESOURCE_EMBED(${symbol}, \"${PROJECT_SOURCE_DIR}/${name}\");\n")
  string(APPEND rows "    {\"${name}\", ${symbol}},\n")
  list(APPEND resource_files ${PROJECT_SOURCE_DIR}/${name})
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/resources.c @ONLY CONTENT
     "#include \"policy/util/resource.h\"\n${blobs}const struct resource resources[] = {\n${rows}    {0, 0}};\n")
set_source_files_properties(${PROJECT_BINARY_DIR}/resources.c PROPERTIES OBJECT_DEPENDS "${resource_files}")

foreach(part policy audit tracer cli)
  file(GLOB_RECURSE ${part}_sources CONFIGURE_DEPENDS ${part}/*.c)
endforeach()
list(REMOVE_ITEM cli_sources ${PROJECT_SOURCE_DIR}/cli/main.c)

# Of the folders in tracer/arch/, only this machine's is built.
set(arch tracer/arch/${CMAKE_SYSTEM_PROCESSOR})
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/${arch}/machine.h)
  message(FATAL_ERROR "agenttrace has not been ported to ${CMAKE_SYSTEM_PROCESSOR}: there is no ${arch}/")
endif()
list(FILTER tracer_sources EXCLUDE REGEX "/tracer/arch/[^/]+/")
list(APPEND tracer_sources ${PROJECT_SOURCE_DIR}/${arch}/registers.c)
configure_file(tracer/arch/selected.h.in generated/tracer/arch/selected.h)
include_directories(${PROJECT_BINARY_DIR}/generated)

add_library(policy STATIC ${policy_sources} ${PROJECT_BINARY_DIR}/resources.c)
target_link_libraries(policy PUBLIC PkgConfig::POLICY_LIBS Threads::Threads)
add_library(audit STATIC ${audit_sources})
target_link_libraries(audit PUBLIC policy PkgConfig::AUDIT_LIBS ${CMAKE_DL_LIBS} m z)
add_library(tracer STATIC ${tracer_sources})
target_link_libraries(tracer PUBLIC policy PkgConfig::TRACER_LIBS rt)
add_library(cli OBJECT ${cli_sources})
target_link_libraries(cli PUBLIC audit tracer)
add_executable(agenttrace cli/main.c)
target_link_libraries(agenttrace PRIVATE cli)

include(cli/dist/packaging.cmake)

if(AGENTTRACE_TESTS)
  pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
  if(CMOCKA_FOUND)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
  else()
    message(STATUS "cmocka is not installed: the tests are not built")
  endif()
endif()
