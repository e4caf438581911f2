find_package(CURL 7.83 REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(Threads REQUIRED)

# What the controller needs to talk to a relay.
add_library(proctor_relay_client STATIC client/control.cc client/money.cc)
target_link_libraries(proctor_relay_client PUBLIC proctor_host proctor_http)

# The parts of the relay that read what an agent or a provider wrote. They are fuzzed.
add_library(proctor_relay_filter STATIC
  allowlist.cc events.cc failure.cc key.cc peers.cc refusal.cc replay.cc replay_render.cc request.cc route.cc
  transcript.cc usage.cc)
target_link_libraries(proctor_relay_filter PUBLIC proctor_relay_client proctor_model)

add_executable(proctor-relay
  budget.cc control.cc ledger.cc main.cc model_call.cc relay.cc reply.cc server.cc upstream.cc)
target_link_libraries(proctor-relay PRIVATE proctor_relay_filter proctor_http CURL::libcurl SQLiteCpp Threads::Threads)
