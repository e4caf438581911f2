cmake_minimum_required(VERSION 3.25)
project(proctor LANGUAGES CXX)

option(PROCTOR_TESTS "Build the tests" OFF)
option(PROCTOR_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PROCTOR_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(PROCTOR_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
set(PROCTOR_SANITIZE_LEVEL 0 CACHE STRING "The optimisation level with sanitizers, which is slow to compile")
option(PROCTOR_WERROR "Treat compiler warnings as errors" OFF)
# Most of a file's compile time goes to the same templates, so each target is compiled as one unit.
option(CMAKE_UNITY_BUILD "Compile each target's files together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(PROCTOR_HELPERS ${PROJECT_BINARY_DIR}/libexec/proctor)
file(GLOB PROCTOR_BRIDGE CONFIGURE_DEPENDS bridge/proctor_bridge/*.py)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -fstack-protector-strong -D_GLIBCXX_ASSERTIONS
                    $<$<BOOL:${PROCTOR_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict) # GCC 12 reports it falsely for "literal" + std::string.
endif()
if(PROCTOR_SANITIZE OR PROCTOR_FUZZ)
  add_compile_options(-O${PROCTOR_SANITIZE_LEVEL} -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -DPROCTOR_SANITIZED
                      $<$<BOOL:${PROCTOR_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_link_options(-fsanitize=address,undefined)
elseif(PROCTOR_SANITIZE_THREADS)
  add_compile_options(-O${PROCTOR_SANITIZE_LEVEL} -g1 -fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_link_options(LINKER:--as-needed,-z,relro,-z,now)
endif()

find_package(PkgConfig REQUIRED)

# install(), except that the folders it creates can be read by all, whatever the umask.
function(proctor_install destination kind)
  install(CODE "execute_process(COMMAND sh -c [[umask 022 && mkdir -p \"$0\"]]
                \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${destination}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(${kind} ${ARGN} DESTINATION ${destination})
endfunction()

# The programs find their data by its place relative to themselves, so build/ has the shape of an installation.
# Sandboxes read some of it under other user ids, hence the explicit modes.
function(proctor_stage destination)
  set(readable OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${destination})
  file(CHMOD ${PROJECT_BINARY_DIR}/${destination} PERMISSIONS ${readable} OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source FILENAME name)
    file(READ ${source} start LIMIT 3)
    set(mode ${readable})
    if(start MATCHES "^#!/")
      list(APPEND mode OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)
    endif()
    configure_file(${source} ${PROJECT_BINARY_DIR}/${destination}/${name} COPYONLY FILE_PERMISSIONS ${mode})
    proctor_install(${destination} FILES ${PROJECT_BINARY_DIR}/${destination}/${name} PERMISSIONS ${mode})
  endforeach()
endfunction()

# A library of every source file in the folders.
function(proctor_library name)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
endfunction()

# For targets that have no hot loop. They are half of the build.
function(proctor_optimise_lightly)
  if(NOT CMAKE_BUILD_TYPE AND NOT PROCTOR_SANITIZE AND NOT PROCTOR_SANITIZE_THREADS AND NOT PROCTOR_FUZZ)
    foreach(target IN LISTS ARGN)
      target_compile_options(${target} PRIVATE -Og)
    endforeach()
  endif()
endfunction()

# A program that runs inside sandboxes.
function(proctor_helper name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROCTOR_HELPERS})
  add_custom_command(TARGET ${name} POST_BUILD COMMAND chmod 755 ${PROCTOR_HELPERS} $<TARGET_FILE:${name}>)
  proctor_install(libexec/proctor TARGETS ${name})
endfunction()

proctor_stage(share/proctor/policies policies/agent.json policies/runner.json policies/scorer.json
              policies/honeynet.json policies/test-runner.json policies/policy.schema.json policies/syscalls.json)
proctor_stage(share/proctor/relay policies/relay/prices.toml policies/relay/anthropic-messages.json policies/relay/gemini.json
              policies/relay/openai-chat.json policies/relay/openai-responses.json)

file(GLOB PROCTOR_AGENTS CONFIGURE_DEPENDS agents/*.toml)
proctor_stage(share/proctor/agents ${PROCTOR_AGENTS})

proctor_stage(share/proctor/images packaging/images/build-image)

file(GLOB PROCTOR_CHEATS CONFIGURE_DEPENDS controller/containers/cheats/*.sh)
proctor_stage(share/proctor/cheats ${PROCTOR_CHEATS})

file(GLOB PROCTOR_SCHEMAS CONFIGURE_DEPENDS schemas/*.json)
proctor_stage(share/proctor/schemas ${PROCTOR_SCHEMAS})

add_subdirectory(common)
add_subdirectory(relay)
add_subdirectory(store)
add_subdirectory(host-shim)
add_subdirectory(backends)
add_subdirectory(controller)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_subdirectory(supervisor)
  add_subdirectory(scorer)
  add_subdirectory(runner)
  add_subdirectory(supervisor/call)
  # Sandboxes cannot write bytecode, and would compile the bridge at every start. It serves this machine's Python alone.
  execute_process(COMMAND /usr/bin/python3 -m compileall -qf --invalidation-mode checked-hash
                          -d /opt/proctor/libexec/proctor ${PROCTOR_HELPERS})
  file(GLOB PROCTOR_GUEST_RECIPE CONFIGURE_DEPENDS packaging/guest/*)
  proctor_stage(share/proctor/guest ${PROCTOR_GUEST_RECIPE})
endif()
include(packaging/install.cmake)
if(PROCTOR_TESTS OR PROCTOR_FUZZ)
  add_subdirectory(tests)
endif()
