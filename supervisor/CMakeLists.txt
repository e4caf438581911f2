pkg_check_modules(CONFINEMENT REQUIRED IMPORTED_TARGET GLOBAL libseccomp>=2.5 libcap)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_executable(prebuild-filters sandbox/prebuild_main.cc sandbox/seccomp.cc)
target_link_libraries(prebuild-filters PRIVATE proctor_common PkgConfig::CONFINEMENT)
set_target_properties(prebuild-filters PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
set(policies ${PROJECT_BINARY_DIR}/share/proctor/policies)
set(shipped ${policies}/agent.json ${policies}/honeynet.json ${policies}/runner.json ${policies}/scorer.json)
add_custom_command(OUTPUT prebuilt.cc COMMAND prebuild-filters prebuilt.cc ${shipped}
                   DEPENDS prebuild-filters ${shipped} ${policies}/syscalls.json)
add_library(proctor_prebuilt_filters STATIC prebuilt.cc)
set_target_properties(proctor_prebuilt_filters PROPERTIES UNITY_BUILD OFF)

add_library(proctor_supervisor STATIC
  cgroup/cgroup.cc cgroup/layout.cc cgroup/subtree.cc cgroup/systemd.cc
  files/copy_out.cc files/tree_writer.cc
  sandbox/kernel.cc sandbox/landlock.cc sandbox/launch_init.cc sandbox/launch_workload.cc sandbox/root.cc
  sandbox/sandbox.cc sandbox/seccomp.cc sandbox/uid_lease.cc sandbox/volume.cc
  tripwires/decoy_files.cc tripwires/event_log.cc tripwires/honeynet.cc tripwires/recorded_calls.cc tripwires/sentry.cc
  tripwires/steal_network.cc)
target_link_libraries(proctor_supervisor PUBLIC proctor_common PRIVATE proctor_prebuilt_filters)
proctor_link_either(proctor_supervisor PUBLIC "seccomp;cap" PkgConfig::CONFINEMENT)

add_executable(proctord main.cc guest/medium.cc guest/renew.cc
  service/agent_phase.cc service/channel.cc service/event_loop.cc service/exec.cc service/grading_phase.cc
  service/port.cc service/runner_service.cc service/serve.cc)
target_link_libraries(proctord PRIVATE proctor_supervisor)
proctor_link_statically(proctord)

proctor_helper(proctor-scope cgroup/scope_main.cc)
target_link_libraries(proctor-scope PRIVATE proctor_common PkgConfig::SYSTEMD)
add_dependencies(proctord proctor-scope)

# Static, because a sandbox's root need not hold any library.
proctor_helper(proctor-init sandbox/init_main.cc)
target_compile_options(proctor-init PRIVATE -fno-stack-protector -fno-exceptions -fno-sanitize=all)
target_link_options(proctor-init PRIVATE -static-pie -nostdlib -fno-sanitize=all)
