#include "backends/slurm/node.h"

#include "backends/backend.h"
#include "backends/slurm/channel.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/background.h"
#include "common/host/durable.h"
#include "common/host/interrupt.h"
#include "common/http/address.h"
#include "common/text/encoding.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr double kSecretSec = 3600;  // After a requeue it is renewed once the controller wants a job.
constexpr double kWelcomeSec = 60;
constexpr double kForEver = std::numeric_limits<double>::infinity();
constexpr int kCalls = 4;
constexpr size_t kMaxSecretFileBytes = 4096;

// Of two who rename one file, only one succeeds. Null if it is not there.
Json Claim(const fs::path& file) {
  const fs::path mine = fmt::format("{}.{}", file.native(), RandomHex(8));
  if (::rename(file.c_str(), mine.c_str()) != 0) {
    if (errno != ENOENT) Check(-1, "claim", file.native());
    return nullptr;
  }
  const std::string text = ReadRegular(mine, kMaxSecretFileBytes);
  fs::remove(mine);
  Json secret_file = ParseJsonObject(text);
  if (secret_file.value("format", Json()) != 1) Fail("{}: it is from another release", file.native());
  return secret_file;
}

Json AwaitSecretFile(const fs::path& file) {
  for (const double deadline = Now() + kSecretSec; Now() < deadline; WaitFor({}, 250)) {
    if (Json secret_file = Claim(file); !secret_file.is_null()) return secret_file;
    if (!fs::exists(file.parent_path())) Fail("{} is gone, and so is the run", file.parent_path().native());
  }
  Fail("{}: no secret came", file.native());
}

std::unique_ptr<Channel> Greet(const Json& secret, const NodeHello& hello) {
  auto channel = std::make_unique<Channel>(Connect(ResolveAddress(secret.at("address"), "its name")),
                                           secret.at("credential").get<Credential>());
  Json message = hello;
  message["type"] = "hello";
  channel->Send(message);
  channel->Receive(kWelcomeSec);
  return channel;
}

// The secret that we took may have been renewed just then.
std::unique_ptr<Channel> CallController(const fs::path& file, const NodeHello& hello) {
  Json secret_file = AwaitSecretFile(file);
  for (int call = 1;; ++call) {
    const std::string address = secret_file.at("address");
    try {
      return Greet(secret_file, hello);
    } catch (const std::exception& error) {
      if (call == kCalls) Fail("the controller at {} did not let us in: {}", address, error.what());
    }
    WaitFor({}, 100 * call);
    if (Json renewed = Claim(file); !renewed.is_null()) secret_file = std::move(renewed);
  }
}

void ServeConnection(Channel& channel, const NodeHello& hello);

[[noreturn]] void Carry(Channel& channel, const NodeOrder& order, const NodeHello& hello) {
  // Only once, for a second machine has a thread of its own.
  [[maybe_unused]] static const int cache_is_set = ::setenv("PROCTOR_CACHE", order.cache.c_str(), 1);
  const MachineSpec spec{order.task_packages, order.memory_mb,
                         order.cpus,          {order.folders.begin(), order.folders.end()},
                         order.writable,      {order.images.begin(), order.images.end()}};
  // We carry frames, and a data port has none.
  const std::shared_ptr<MachineProvider> provider = MakeProvider({.name = order.backend,
                                                                  .accel = order.accel,
                                                                  .saved_state = order.saved_state,
                                                                  .data_port = false,
                                                                  .packages = order.run_packages});
  provider->Prepare(spec);
  const StartedMachine started = provider->Start(spec, {});
  channel.Send(
      {{"type", "started"}, {"session_options", started.session_options}, {"description", started.description}});
  std::optional<Background> second;
  for (double next_sign = 0;;) {
    if (second) second->Finished();
    try {
      while (const std::optional<Json> message = channel.Take()) {
        if (message->at("type") == "frame") started.machine->Deliver(message->at("text").get<std::string>());
        if (message->at("type") == "fingerprint")
          channel.Send({{"type", "fingerprint"}, {"value", started.fingerprint()}});
        if (message->at("type") == "again")
          second.emplace([secret = *message, hello] { ServeConnection(*Greet(secret, hello), hello); });
      }
      if (const std::optional<std::string> frame = started.machine->Collect({channel.Awaited()}))
        channel.SendFrame(*frame);
    } catch (const TransportError&) {
      WaitFor({}, 100);  // Our silence passes it on.
      continue;
    }
    if (Now() < next_sign) continue;
    channel.Send({{"type", "alive"}, {"cpu_wait_sec", started.machine->TakeCpuWaitSec()}});
    next_sign = Now() + kCpuWaitSampleSec;
  }
}

void ServeConnection(Channel& channel, const NodeHello& hello) try {
  try {
    Carry(channel, channel.Receive(kForEver).get<NodeOrder>(), hello);
  } catch (const std::exception& error) {
    channel.Send({{"type", "failed"}, {"cause", error.what()}});
  }
  // The controller asks Slurm whether that was its doing, and should find us running if not.
  for (;;) channel.Receive(kForEver);
} catch (const std::exception&) {
  if (!channel.is_lost()) throw;
}

}  // namespace

void ServeAsNode(const fs::path& file, const NodeHello& hello) { ServeConnection(*CallController(file, hello), hello); }

}  // namespace proctor
