find_package(CURL 7.83 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 3.35 REQUIRED)
find_package(Threads REQUIRED)

# What the controller needs to talk to a relay.
add_library(proctor_relay_terms STATIC relay/money.cc relay/secret.cc)
target_link_libraries(proctor_relay_terms PUBLIC proctor_common)

add_library(proctor_host_shim STATIC
  interrupt.cc local.cc process.cc relay_client.cc session.cc
  qemu/command.cc qemu/machine.cc qemu/mailbox.cc qemu/monitor.cc qemu/qga.cc)
target_link_libraries(proctor_host_shim PUBLIC proctor_relay_terms proctor_http Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS proxmox/*.cc)
add_library(proctor_proxmox_client STATIC ${sources})
target_link_libraries(proctor_proxmox_client PUBLIC proctor_host_shim PRIVATE CURL::libcurl OpenSSL::SSL)

# The parts of the relay that read what an agent or a provider wrote. They are fuzzed.
add_library(proctor_relay_filter STATIC
  relay/allowlist.cc relay/events.cc relay/key.cc relay/peers.cc relay/refusal.cc relay/replay.cc relay/replay_render.cc
  relay/request.cc relay/route.cc relay/transcript.cc relay/usage.cc)
target_link_libraries(proctor_relay_filter PUBLIC proctor_relay_terms proctor_model)

add_executable(proctor-relay
  relay/budget.cc relay/control.cc relay/database.cc relay/ledger.cc relay/main.cc relay/model_call.cc relay/reply.cc
  relay/server.cc relay/upstream.cc)
target_link_libraries(proctor-relay PRIVATE proctor_relay_filter proctor_http CURL::libcurl SQLite::SQLite3 Threads::Threads)
