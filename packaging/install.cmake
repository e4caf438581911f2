# What `cmake --install` adds to the data and helpers. The programs find those relative to themselves, so the folders
# below the prefix are fixed.
proctor_install(bin TARGETS proctor proctor-relay)

set(proctor_manuals)
foreach(pair IN ITEMS man:man/man1/proctor.1 bash:bash-completion/completions/proctor zsh:zsh/site-functions/_proctor)
  string(REGEX MATCH "(.*):(.*)/(.*)" pair ${pair})
  set(folder ${PROJECT_BINARY_DIR}/share/${CMAKE_MATCH_2})
  set(file ${folder}/${CMAKE_MATCH_3})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${file} COMMAND proctor manual ${CMAKE_MATCH_1} > ${file} DEPENDS proctor)
  proctor_install(share/${CMAKE_MATCH_2} FILES ${file})
  list(APPEND proctor_manuals ${file})
endforeach()
add_custom_target(manual ALL DEPENDS ${proctor_manuals})
proctor_install(share/man/man1 FILES packaging/man/proctor-relay.1)

proctor_install(share/doc/proctor FILES CONTRIBUTING.md README.md SECURITY.md)
proctor_install(share/doc/proctor DIRECTORY docs)
install(DIRECTORY examples DESTINATION share/proctor PATTERN __pycache__ EXCLUDE PATTERN runs EXCLUDE)
proctor_install(share/proctor/examples/driver PROGRAMS examples/driver/driver.py)
proctor_install(share/proctor/examples/harbor/stock-page/solution PROGRAMS examples/harbor/stock-page/solution/solve.sh)
proctor_install(share/proctor/examples/harbor/stock-page/tests PROGRAMS examples/harbor/stock-page/tests/test.sh)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  proctor_install(bin TARGETS proctord proctor-call)
  proctor_install(share/man/man1 FILES packaging/man/proctord.1 packaging/man/proctor-call.1)
  # As in the build tree. The umask is for the sandboxes' user ids.
  install(CODE [[
    execute_process(COMMAND sh -c "umask 022 && exec \"$@\"" sh
                            /usr/bin/python3 -m compileall -qf --invalidation-mode checked-hash
                            -d /opt/proctor/libexec/proctor "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/libexec/proctor"
                    COMMAND_ERROR_IS_FATAL ANY)
  ]])
endif()
