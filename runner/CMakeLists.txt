find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

proctor_helper(proctor-agent agent/actions_tools.cc agent/conversation.cc agent/main.cc agent/shell_tool.cc
               agent/subprocess.cc agent/tool.cc)
target_link_libraries(proctor-agent PRIVATE proctor_model proctor_http)
proctor_helper(proctor-honeynet honeynet/authority.cc honeynet/conversation.cc honeynet/main.cc honeynet/names.cc
               honeynet/reporter.cc honeynet/stream.cc)
target_include_directories(proctor-honeynet SYSTEM PRIVATE ${BOOST_HEADERS})
target_link_libraries(proctor-honeynet PRIVATE proctor_http OpenSSL::SSL resolv Threads::Threads)
proctor_helper(proctor-probe probe/main.cc)
target_link_libraries(proctor-probe PRIVATE -static-pie seccomp Threads::Threads)
proctor_stage(libexec/proctor/runner adapter.py canonical.py pipes.py serve_modules.py ../common/python/proctor_json.py
              ../common/python/proctor_plain.py)
proctor_stage(libexec/proctor/runner/proxied proxied/sitecustomize.py)
proctor_stage(libexec/proctor/runner/proctor_bridge ${PROCTOR_BRIDGE})
