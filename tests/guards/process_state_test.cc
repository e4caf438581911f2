#include "common/base/error.h"
#include "tests/guards/fixture.h"

namespace proctor::supervisor {
namespace {

using testing::HasSubstr;

constexpr const char* kShowState =
    "cat /proc/$$/limits /proc/$$/personality /proc/$$/oom_score_adj; read s < /proc/$$/timerslack_ns; echo $s; "
    "grep -E 'Umask|Sig(Ign|Blk)|THP' /proc/$$/status; nice; ionice; chrt -p $$ | cut -d: -f2; nproc; uname -m";

Ran AfterSettings(const std::string& settings, const std::string& launcher) {
  return Outside({"bash", "-c", fmt::format("{} {} bash -c \"$0\"", settings, launcher), kShowState});
}

TEST(ProcessState, NoSettingOfTheCallersArrives) {
  const std::string sandbox = Proctord() + " exec --";
  const std::string outside = AfterSettings("exec", "").out;
  const std::string inside = AfterSettings("exec", sandbox).out;
  ASSERT_THAT(inside, HasSubstr("x86_64"));
  for (const char* settings : {
           "ulimit -S -s 512 -n 200 -v 4000000 -d 4000000 -t 100 -f 100000 -u 500 -l 0 -i 50 -q 0 -x 5; exec",
           "umask 077; trap '' USR2 XFSZ; echo 5000000 > /proc/$$/timerslack_ns; exec",
           "exec nice -n 7 ionice -c 3 chrt --batch 0 setarch i686 -R choom -n 500 -- taskset 1",
       }) {
    EXPECT_NE(AfterSettings(settings, "").out, outside) << settings;
    EXPECT_EQ(AfterSettings(settings, sandbox).out, inside) << settings;
  }
}

TEST(ProcessState, AHardLimitThatCannotBeRaisedIsAnError) {
  const std::string sandbox = "setpriv --bounding-set -sys_resource " + Proctord() + " exec --";
  EXPECT_THAT(AfterSettings("exec", sandbox).out, HasSubstr("x86_64"));
  for (const auto& [flag, name] : {std::pair{"-n 200", "open files is 200"}, std::pair{"-s 8192", "the stack is"},
                                   std::pair{"-t 100", "CPU time is 100"}, std::pair{"-f 1000", "file size is"}}) {
    const Ran ran = AfterSettings(fmt::format("ulimit {}; exec", flag), sandbox);
    EXPECT_EQ(ran.outcome.exit_code, kExitFault);
    EXPECT_THAT(ran.err, HasSubstr(name));
  }
}

TEST(ProcessState, ItSeesAsManyCpusAsItMayUse) {
  EXPECT_EQ(Box().Run({"nproc"}).out, "1\n");
  EXPECT_EQ(Box().Without({"choose CPUs"}).Run({"nproc"}).out, Outside({"nproc"}).out);
}

}  // namespace
}  // namespace proctor::supervisor
