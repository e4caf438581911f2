find_path(BOOST_HEADERS boost/beast/http/parser.hpp REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(GMP REQUIRED IMPORTED_TARGET gmpxx)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET GLOBAL yaml-cpp)

# Loading shared libraries took proctord longer than making a sandbox does. So the programs that start for every trial
# are static PIEs, made of the distribution's archives. Libraries ask which kind of program they are being linked into.
function(proctor_link_statically program)
  if(NOT PROCTOR_SANITIZE AND NOT PROCTOR_FUZZ)
    set_target_properties(${program} PROPERTIES PROCTOR_STATIC ON)
    target_link_options(${program} PRIVATE -static-pie LINKER:--gc-sections)
  endif()
  target_compile_definitions(${program} PRIVATE FMT_HEADER_ONLY) # fmt has no archive.
endfunction()

function(proctor_link_without_libc program)
  target_compile_options(${program} PRIVATE -fno-stack-protector -fno-exceptions -fno-sanitize=all)
  target_link_options(${program} PRIVATE -static-pie -nostdlib -fno-sanitize=all)
endfunction()

function(proctor_link_either library scope static shared)
  set(is_static $<BOOL:$<TARGET_PROPERTY:PROCTOR_STATIC>>)
  list(TRANSFORM static REPLACE ".+" "$<${is_static}:\\0>")
  list(TRANSFORM shared REPLACE ".+" "$<$<NOT:${is_static}>:\\0>")
  target_link_libraries(${library} ${scope} ${static} ${shared})
  target_compile_definitions(${library} PRIVATE FMT_HEADER_ONLY)
  target_compile_options(${library} PRIVATE -ffunction-sections -fdata-sections)
endfunction()

# All that proctord's root half shares with other programs.
add_library(proctor_base STATIC base/fd.cc base/install.cc base/spawn.cc base/strings.cc)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(proctor_base PRIVATE base/packet.cc)
endif()
proctor_link_either(proctor_base PUBLIC "" fmt::fmt)

add_library(proctor_common STATIC
  config/json_config.cc config/json_node.cc config/node.cc
  policy/files.cc policy/policy.cc policy/syscall_groups.cc policy/syscalls.cc
  text/encoding.cc text/json.cc text/text.cc
  wire/frame.cc wire/link.cc wire/message.cc wire/port_link.cc wire/remote_runner.cc wire/stream.cc
  wire/tree_stream.cc wire/tunnel.cc)
target_link_libraries(proctor_common PUBLIC proctor_base nlohmann_json::nlohmann_json)
proctor_link_either(proctor_common PRIVATE "crypto;z" "OpenSSL::Crypto;ZLIB::ZLIB")

# Apart, so that the supervisor cannot come to depend on them.
add_library(proctor_values STATIC values/cases.cc values/compare.cc values/encode.cc values/output.cc values/parse.cc
  values/canary_names.cc values/large_json.cc values/records.cc)
target_link_libraries(proctor_values PUBLIC proctor_common)
proctor_link_either(proctor_values PUBLIC "gmpxx;gmp" PkgConfig::GMP)

add_library(proctor_host STATIC
  host/background.cc host/durable.cc host/interrupt.cc host/process.cc host/scratch_folder.cc host/secret.cc
  host/table.cc host/tree.cc host/user_folder.cc)
target_link_libraries(proctor_host PUBLIC proctor_common)

# Apart, so that the relay loads neither library.
add_library(proctor_toml STATIC host/toml_config.cc host/yaml_config.cc)
target_link_libraries(proctor_toml PUBLIC proctor_common PRIVATE tomlplusplus::tomlplusplus PkgConfig::YAML)

add_library(proctor_http STATIC http/address.cc http/http.cc)
target_include_directories(proctor_http SYSTEM PRIVATE ${BOOST_HEADERS})
target_link_libraries(proctor_http PUBLIC proctor_common)

add_library(proctor_authority STATIC http/authority.cc)
target_link_libraries(proctor_authority PUBLIC proctor_common OpenSSL::SSL)

add_library(proctor_model STATIC model/doc.cc model/reply_text.cc model/turn.cc)
target_link_libraries(proctor_model PUBLIC proctor_common)

# For proctor-agent, which is static.
foreach(library IN ITEMS proctor_http proctor_model)
  target_compile_definitions(${library} PRIVATE FMT_HEADER_ONLY)
  target_compile_options(${library} PRIVATE -ffunction-sections -fdata-sections)
endforeach()
