proctor_helper(proctor-agent agent/actions_tools.cc agent/conversation.cc agent/main.cc agent/shell_tool.cc
               agent/subprocess.cc agent/tool.cc)
target_link_libraries(proctor-agent PRIVATE proctor_model proctor_http)
proctor_stage(libexec/proctor/runner adapter.py ../common/python/proctor_plain.py)
