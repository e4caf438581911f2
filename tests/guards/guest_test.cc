// Only for the VM: these need systemd and cgroup v2, and change settings of the whole kernel.
#include <fcntl.h>
#include <sys/mount.h>

#include <csignal>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/text.h"
#include "relay/client/settings.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Guest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(InstallPrefix(), "/opt/proctor") << "run these only through run-in-vm";
    ASSERT_EQ(ReadSmallFile("/etc/hostname"), "proctor\n") << "run these only through run-in-vm";
  }
};

std::string Show(const std::string& unit, const std::string& property) {
  return std::string(TrimRight(Outside({"systemctl", "show", "--value", "-p", property, unit}).out));
}

TEST_F(Guest, HasNoNetworkCard) {
  EXPECT_EQ(Outside({"ls", "/sys/class/net"}).out, "lo\n");
  const std::string classes = Outside({"sh", "-c", "cat /sys/bus/pci/devices/*/class"}).out;
  EXPECT_THAT(classes, HasSubstr("0x01"));                // The disks show that the listing works.
  EXPECT_THAT(classes, testing::Not(HasSubstr("0x02")));  // Network controllers.
}

TEST_F(Guest, ProctordIsADelegatedNotifyService) {
  const std::string status = Outside({"systemctl", "show", "proctord.service"}).out;
  for (const char* line : {"\nActiveState=active\n", "Type=notify\n", "\nDelegate=yes\n", "\nWatchdogUSec=1min\n"}) {
    EXPECT_THAT(status, HasSubstr(line));
  }
  EXPECT_EQ(ReadSmallFile("/proc/" + Show("proctord.service", "MainPID") + "/cgroup"),
            "0::/system.slice/proctord.service/supervisor\n");
}

TEST_F(Guest, TheWatchdogEndsOnlyAStuckSupervisor) {
  const Ran started = Outside({"systemd-run", "--unit=watched", "-pType=notify", "-pDelegate=yes", "-pWatchdogSec=3",
                               "-pWatchdogSignal=SIGKILL", "-pRuntimeDirectory=watched", "-pRuntimeDirectoryMode=0700",
                               Proctord(), "serve", "--mailbox", "/run/watched"});
  ASSERT_EQ(started.outcome.exit_code, 0) << started.err;
  ::sleep(5);
  ASSERT_EQ(Show("watched", "ActiveState"), "active");
  ::kill(std::stoi(Show("watched", "MainPID")), SIGSTOP);
  for (int i = 0; i < 60 && Show("watched", "ActiveState") != "failed"; ++i) ::sleep(1);
  EXPECT_EQ(Show("watched", "Result"), "watchdog");
  EXPECT_FALSE(fs::exists("/run/watched"));  // This is how the host learns of it.
}

// The guest is the only place here where systemd runs.
TEST_F(Guest, TheRelayTakesItsKeyFromASystemdCredential) {
  const Ran installed =
      Outside({"sh", "-ec", R"(umask 022; mkdir -p /srv/bin /srv/share/proctor/relay; cd /opt/proctor/bin
      cp proctor-relay /srv/bin; cp *.json /srv/share/proctor/relay; umask 077; echo sk-0123456789 > /root/key)"});
  ASSERT_EQ(installed.outcome.exit_code, 0) << installed.err;
  RelaySettings settings;
  settings.models.emplace_back().model.provider = "openai";
  settings.ledger = "/tmp/ledger";
  settings.secret_file = "/tmp/secret";
  settings.listen = "127.0.0.1:0";
  const auto start = [&](const std::string& credential) {  // The unit ends when grep does.
    return Outside({"systemd-run", "--pipe", "-pDynamicUser=yes", "-pLoadCredential=" + credential + ":/root/key",
                    "-ESETTINGS=" + DumpJson(settings), "bash", "-c",
                    R"(grep -m1 -e listening -e key <(/srv/bin/proctor-relay "$SETTINGS" 2>&1))"})
        .out;
  };
  EXPECT_THAT(start("proctor-key"), HasSubstr("listening on"));
  EXPECT_THAT(start("another-name"), HasSubstr("there is no key"));
}

// This program was itself started by hand, in the guest agent's populated cgroup.
TEST_F(Guest, StartedByHandItGetsADelegatedScope) {
  const CgroupDirs& cgroups = TestKernel().cgroups();
  EXPECT_TRUE(cgroups.unified());
  EXPECT_THAT(cgroups.v2.filename().native(), testing::MatchesRegex("proctord-[0-9-]+\\.scope"));
  EXPECT_EQ(Show(cgroups.v2.filename(), "Delegate"), "yes");
}

TEST_F(Guest, WithoutSystemdItUsesCgroupfsBelowItsOwnCgroup) {
  const fs::path cgroup = TestKernel().cgroups().v2 / "by-hand";
  fs::create_directory(cgroup);
  const auto start = [&](const char* how) {
    return Outside({"unshare", "--mount", "sh", "-c",
                    fmt::format("mount -t tmpfs none /run; echo 0 > {}/cgroup.procs; {} {} exec -- echo ran; exit $?",
                                cgroup.native(), how, Proctord())});
  };
  const Ran alone = start("exec");
  EXPECT_EQ(alone.out, "ran\n") << alone.err;
  const Ran beside_a_shell = start("");
  EXPECT_EQ(beside_a_shell.outcome.exit_code, kExitFault);
  EXPECT_THAT(beside_a_shell.err, HasSubstr("holds other processes"));
  EXPECT_EQ(::rmdir(cgroup.c_str()), 0);  // Nothing is left below it.
}

TEST_F(Guest, ProgramsUseTheLibrariesTheyWereBuiltWith) {
  const std::string own = ReadSmallFile("/proc/self/maps");
  const std::string supervisor = ReadSmallFile("/proc/" + Show("proctord.service", "MainPID") + "/maps");
  EXPECT_THAT(own, HasSubstr("/opt/proctor/libexec/proctor/lib/libc.so"));
  EXPECT_THAT(supervisor, HasSubstr("/opt/proctor/bin/proctord"));  // It is static.
  EXPECT_THAT(own + supervisor, testing::Not(HasSubstr(" /usr/")));
  EXPECT_THAT(Outside({"cat", "/proc/self/maps"}).out, HasSubstr(" /usr/lib/"));
}

TEST_F(Guest, APipedCorePatternGetsNoDump) {
  const fs::path pattern = "/proc/sys/kernel/core_pattern";
  const std::string before = ReadSmallFile(pattern);
  const fs::path marker = "/run/core-handler-ran";
  WriteControl(pattern, "|/usr/bin/touch " + marker.native());
  const auto dumps = [&](Words argv) {
    fs::remove(marker);
    argv.insert(argv.end(), {"sh", "-c", "ulimit -c 0; kill -SEGV $$"});
    const Outcome outcome = Outside(argv).outcome;
    EXPECT_TRUE(outcome.signal == SIGSEGV || outcome.exit_code == 128 + SIGSEGV);
    for (int i = 0; i < 30 && !fs::exists(marker); ++i) ::usleep(100'000);
    return fs::exists(marker);
  };
  EXPECT_TRUE(dumps({}));
  EXPECT_FALSE(dumps({Proctord(), "exec", "--"}));
  WriteControl(pattern, before);
}

}  // namespace
}  // namespace proctor::supervisor
