#include <gmock/gmock.h>

#include "backends/proxmox/api.h"
#include "backends/proxmox/hardware.h"
#include "common/text/text.h"
#include "common/wire/frame.h"
#include "common/wire/protocol.h"
#include "host-shim/machine.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

std::string ProxmoxOutcome(const ProxmoxReply& reply) try {
  return "data " + DumpJson(ProxmoxData(reply, "s3cret"));
} catch (const TransportError& error) {
  return std::string("down ") + error.what();
} catch (const ProxmoxRefusal& error) {
  return std::string("refused ") + error.what();
} catch (const std::runtime_error& error) {
  return std::string("failed ") + error.what();
}

TEST(Proxmox, TellsDataFromRefusalsAndPassingFaults) {
  EXPECT_EQ(ProxmoxOutcome({200, "OK", R"({"data": null})"}), "data null");
  EXPECT_EQ(ProxmoxOutcome({200, "OK", "{}"}), "failed Proxmox sent a malformed reply");
  EXPECT_EQ(ProxmoxOutcome({596, "Broken pipe", ""}), "down Proxmox answered 596: Broken pipe");
  EXPECT_EQ(ProxmoxOutcome({500, "VM 1 is not running", R"({"data": null})"}),
            "refused Proxmox answered 500: VM 1 is not running");
  EXPECT_EQ(ProxmoxOutcome({400, "cut", R"({"message": "Bad.\n", "errors": {"vmid": "\u001b[2J\n"}})"}),
            R"(refused Proxmox answered 400: Bad. vmid: \x1b[2J)");
  EXPECT_THAT(ProxmoxOutcome({500, "x", R"({"message": "s\u0033cret"})"}), testing::EndsWith("holds the token)"));
}

TEST(Proxmox, ADamagedReplyGivesDataOrAPlainError) {
  CheckProperty([] {
    const std::string body =
        Mutated(R"({"data": {"a": [1]}, "message": "no", "errors": {"b": "c"}})", "{}[]\":,1\\\x1b\xff");
    const std::string outcome = ProxmoxOutcome({*rc::gen::element(200L, 400L, 597L), Mutated("No", "\x1b\xff"), body});
    RC_ASSERT(Printable(outcome) == outcome);
  });
}

TEST(Proxmox, OptionsReadTheSameWhetherPerlSendsNumbersOrStrings) {
  const std::vector<std::string> lines = {"cores: 2", "description: a\\nnet0: b"};
  EXPECT_EQ(ProxmoxOptions({{"description", "a\nnet0: b"}, {"cores", 2}, {"digest", "1"}}), lines);
  EXPECT_EQ(ProxmoxOptions({{"cores", "2"}, {"description", "a\nnet0: b"}, {"lock", "backup"}}), lines);
}

TEST(Proxmox, AWholeFrameFitsOneWrite) {
  const std::string frame = EncodeFrame({UINT64_MAX, UINT64_MAX, std::string(kMaxFramePayload, '\xff')});
  EXPECT_LE(frame.size(), 61'440U);
  EXPECT_LE(DumpJson({{"file", std::string(kMailboxDir) + "/" + kToGuestFile}, {"content", frame}}).size(), 65'536U);
}

TEST(Proxmox, OnlyAnHttpsOriginIsAnAddress) {
  EXPECT_EQ(ProxmoxOrigin("https://pve:8006/api2/json"), "https://pve:8006");
  EXPECT_EQ(ProxmoxOrigin("https://[::1]/#v1:0"), "https://[::1]:443");
  for (const char* url : {"", "pve:8006", "http://pve", "https://a@pve", "https://pve/x", "https://pve/?a"}) {
    EXPECT_EQ(ProxmoxOrigin(url), "") << url;
  }
}

TEST(Proxmox, OnlyTheTrialsOwnDataIsoMayBeInADrive) {
  Json options = TemplateHardware("disks", "media:import/a.qcow2");
  options["scsi1"] = "media:iso/a.iso,media=cdrom,size=1M";
  EXPECT_NO_THROW(RequireClosedHardware(options, "media:iso/a.iso", "it"));
  EXPECT_THROW(RequireClosedHardware(options, "media:iso/a", "it"), std::runtime_error);
  EXPECT_THROW(RequireClosedHardware(options, "", "it"), std::runtime_error);
  options["scsi0"] = "/dev/disk/by-path/pci-0000:00:1f.2-ata-1";
  EXPECT_THROW(RequireClosedHardware(options, "media:iso/a.iso", "it"), std::runtime_error);
}

}  // namespace
}  // namespace proctor
