proctor_helper(proctor-scorer main.cc check_call.cc check_stdio.cc check_suite.cc runner.cc)
target_link_libraries(proctor-scorer PRIVATE proctor_values)

proctor_stage(libexec/proctor/scorer plain_suite.py proctor_proxy.py ../common/python/proctor_plain.py)
