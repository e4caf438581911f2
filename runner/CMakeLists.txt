proctor_helper(proctor-agent agent/actions_tools.cc agent/conversation.cc agent/main.cc agent/shell_tool.cc
               agent/subprocess.cc agent/tool.cc)
target_link_libraries(proctor-agent PRIVATE proctor_model proctor_http)
proctor_stage(libexec/proctor/runner adapter.py canonical.py pipes.py serve_modules.py ../common/python/proctor_plain.py)
proctor_stage(libexec/proctor/runner/proxied proxied/sitecustomize.py)
proctor_stage(libexec/proctor/runner/proctor_bridge ${PROCTOR_BRIDGE})
