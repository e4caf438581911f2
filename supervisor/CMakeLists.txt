pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp>=2.5)
pkg_check_modules(CAP REQUIRED IMPORTED_TARGET GLOBAL libcap)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

# The root half. It links nothing of ours but common/base.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS root/*.cc)
list(FILTER sources EXCLUDE REGEX "main\\.cc$")
add_library(proctor_root STATIC ${sources})
target_link_libraries(proctor_root PUBLIC proctor_base)
proctor_link_either(proctor_root PUBLIC cap PkgConfig::CAP)

add_executable(proctord root/main.cc)
target_link_libraries(proctord PRIVATE proctor_root)
proctor_link_statically(proctord)

proctor_helper(proctor-scope root/cgroup/scope_main.cc)
target_link_libraries(proctor-scope PRIVATE proctor_base PkgConfig::SYSTEMD)

# The service half.
add_executable(prebuild-filters service/policy/prebuild_main.cc service/policy/seccomp.cc)
target_link_libraries(prebuild-filters PRIVATE proctor_common PkgConfig::SECCOMP)
set_target_properties(prebuild-filters PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
set(policies ${PROJECT_BINARY_DIR}/share/proctor/policies)
set(shipped ${policies}/agent.json ${policies}/honeynet.json ${policies}/runner.json ${policies}/scorer.json
            ${policies}/test-runner.json)
add_custom_command(OUTPUT prebuilt.cc COMMAND prebuild-filters prebuilt.cc ${shipped}
                   DEPENDS prebuild-filters ${shipped} ${policies}/syscalls.json)
add_library(proctor_prebuilt_filters STATIC prebuilt.cc)
set_target_properties(proctor_prebuilt_filters PROPERTIES UNITY_BUILD OFF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS service/*.cc)
list(FILTER sources EXCLUDE REGEX "main\\.cc$")
add_library(proctor_service STATIC ${sources})
target_link_libraries(proctor_service PUBLIC proctor_common PRIVATE proctor_prebuilt_filters)
proctor_link_either(proctor_service PUBLIC seccomp PkgConfig::SECCOMP)
# GCC 12 reports it falsely for a lambda in a coroutine of a unity build.
target_compile_options(proctor_service PUBLIC $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# Clang 14 cannot compile a coroutine with this check.
target_compile_options(proctor_service PUBLIC $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

proctor_helper(proctord-service service/main.cc)
target_link_libraries(proctord-service PRIVATE proctor_service)
proctor_link_statically(proctord-service)

# Static, because a sandbox's root need not hold any library.
proctor_helper(proctor-init init/main.cc)
proctor_link_without_libc(proctor-init)
add_dependencies(proctord proctor-init proctor-scope proctor-standby proctord-service)
