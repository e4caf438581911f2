find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

proctor_helper(proctor-agent agent/actions_tools.cc agent/conversation.cc agent/main.cc agent/model_message.cc
               agent/shell_tool.cc agent/subprocess.cc agent/tool.cc)
target_link_libraries(proctor-agent PRIVATE proctor_model proctor_http Threads::Threads)
proctor_link_statically(proctor-agent) # It runs in tasks' images too.
proctor_helper(proctor-honeynet honeynet/conversation.cc honeynet/main.cc honeynet/names.cc
               honeynet/reporter.cc honeynet/stream.cc)
target_include_directories(proctor-honeynet SYSTEM PRIVATE ${BOOST_HEADERS})
target_link_libraries(proctor-honeynet PRIVATE proctor_authority proctor_http resolv Threads::Threads)
proctor_helper(proctor-probe probe/main.cc)
target_link_libraries(proctor-probe PRIVATE -static-pie seccomp Threads::Threads)
proctor_helper(proctor-ports ports/connection.cc ports/listeners.cc ports/main.cc)
target_link_libraries(proctor-ports PRIVATE proctor_common)
proctor_link_statically(proctor-ports)
proctor_helper(proctor-standby standby/main.cc)
proctor_link_without_libc(proctor-standby)
proctor_stage(libexec/proctor/runner adapter.py canonical.py pipes.py serve_modules.py ../bridge/proctor_json.py
              ../bridge/proctor_plain.py)
proctor_stage(libexec/proctor/runner fixed_seed.py search_history.py unguarded.py)
proctor_stage(libexec/proctor/runner/proxied proxied/sitecustomize.py)
proctor_stage(libexec/proctor/runner/proctor_bridge ${PROCTOR_BRIDGE})
proctor_stage(libexec/proctor/runner/command command/inspect_runner.py command/run-tests)
proctor_stage(libexec/proctor/runner/command/site-packages command/proctor_canaries.py command/proctor_pytest.py)
proctor_stage(libexec/proctor/runner/command/site-packages/proctor_pytest-1.dist-info command/METADATA
              command/entry_points.txt)
