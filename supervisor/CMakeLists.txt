pkg_check_modules(CONFINEMENT REQUIRED IMPORTED_TARGET GLOBAL libseccomp>=2.5 libcap libsystemd)

add_library(proctor_supervisor STATIC
  cgroup/cgroup.cc cgroup/layout.cc cgroup/subtree.cc cgroup/systemd_scope.cc
  files/copy_out.cc files/tree_writer.cc
  sandbox/kernel.cc sandbox/landlock.cc sandbox/launch_init.cc sandbox/launch_workload.cc sandbox/root.cc
  sandbox/sandbox.cc sandbox/seccomp.cc sandbox/uid_lease.cc sandbox/volume.cc
  tripwires/decoy_files.cc tripwires/event_log.cc tripwires/honeynet.cc tripwires/recorded_calls.cc tripwires/sentry.cc
  tripwires/steal_network.cc)
target_link_libraries(proctor_supervisor PUBLIC proctor_common PkgConfig::CONFINEMENT)

add_executable(proctord main.cc guest/medium.cc guest/renew.cc
  service/agent_phase.cc service/channel.cc service/event_loop.cc service/exec.cc service/grading_phase.cc
  service/port.cc service/runner_service.cc service/serve.cc)
target_link_libraries(proctord PRIVATE proctor_supervisor)

# Static, because a sandbox's root need not hold any library.
proctor_helper(proctor-init sandbox/init_main.cc)
target_link_options(proctor-init PRIVATE -static-pie)
