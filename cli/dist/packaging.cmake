# What `cmake --install` and CPack ship. docs/install.md describes the result.
include(GNUInstallDirs)
set(dist ${CMAKE_CURRENT_LIST_DIR})
set(made ${PROJECT_BINARY_DIR}/dist)

# The generator links the command tables, and is no part of the binary.
file(GLOB generator_sources CONFIGURE_DEPENDS ${dist}/generate/*.c)
get_target_property(binary_sources cli SOURCES)
list(REMOVE_ITEM binary_sources ${generator_sources})
set_target_properties(cli PROPERTIES SOURCES "${binary_sources}")
add_executable(dist_generate ${generator_sources})
target_link_libraries(dist_generate PRIVATE cli)

set(generated "")
function(generate file kind)
  add_custom_command(OUTPUT ${made}/${file}
                     COMMAND dist_generate ${kind} ${made}/${file} ${ARGN}
                     DEPENDS dist_generate ${ARGN} VERBATIM)
  set(generated ${generated} ${made}/${file} PARENT_SCOPE)
endfunction()
file(MAKE_DIRECTORY ${made})
generate(agenttrace.1 command-page ${dist}/agenttrace.1.in)
generate(agenttrace-policy.5 policy-page ${PROJECT_SOURCE_DIR}/docs/reference/policy.md)
generate(agenttrace.bash bash ${dist}/completion.bash.in)
generate(agenttrace.zsh zsh ${dist}/completion.zsh.in)
generate(agenttrace.fish fish ${dist}/completion.fish.in)
add_custom_target(dist ALL DEPENDS ${generated})

set(data ${CMAKE_INSTALL_DATADIR})
install(TARGETS agenttrace)
install(FILES ${made}/agenttrace.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/agenttrace-policy.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES ${made}/agenttrace.bash DESTINATION ${data}/bash-completion/completions RENAME agenttrace)
install(FILES ${made}/agenttrace.zsh DESTINATION ${data}/zsh/site-functions RENAME _agenttrace)
install(FILES ${made}/agenttrace.fish DESTINATION ${data}/fish/vendor_completions.d)
install(FILES ${dist}/SKILL.md DESTINATION ${data}/agenttrace/skills/agenttrace)
install(DIRECTORY policy/data/ DESTINATION ${data}/agenttrace/examples FILES_MATCHING PATTERN *.yaml)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)

# Plain `cpack` makes each kind of package whose tools this machine has.
set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(RPMBUILD rpmbuild)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
if(RPMBUILD AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR RPM)
endif()

set(CPACK_PACKAGE_CONTACT "The agenttrace project")
set(CPACK_PACKAGE_VENDOR "The agenttrace project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "syscall supervisor for AI coding agents")
set(CPACK_PACKAGE_DESCRIPTION
    "Runs a coding agent under a YAML policy for files, commands, sockets and
hosts, and keeps a SQLite record of what it did. It needs no root, daemon
or container.")
set(CPACK_PACKAGE_FILE_NAME agenttrace-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /\\.git/ ^${PROJECT_BINARY_DIR}/ ^${PROJECT_SOURCE_DIR}/build)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${dist}/debian-layout.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded on demand, so the scan for libraries misses them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libncursesw6, libssl3, libunwind8")
# Only `export --otlp` loads libcurl. The certificates are for verifying the hosts of a secret.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4, ca-certificates")
if(CMAKE_CROSSCOMPILING)
  # The scan knows only this machine's own packages. These are Debian 12's names.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS OFF)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libc6 (>= 2.36), libcap2, libevent-core-2.1-7, libexpat1, libjansson4, "
         "libnettle8, libpcre2-8-0, libseccomp2, libsqlite3-0, libutf8proc2, libyaml-0-2, zlib1g")
endif()

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_GROUP Development/Tools)
# Other packages own these directories.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/share/man /usr/share/man/man1 /usr/share/man/man5 /usr/share/bash-completion
    /usr/share/bash-completion/completions /usr/share/zsh /usr/share/zsh/site-functions /usr/share/fish
    /usr/share/fish/vendor_completions.d)
include(CPack)
