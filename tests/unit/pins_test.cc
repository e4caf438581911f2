#include "controller/tasks/pins.h"

#include <gtest/gtest.h>

namespace proctor {
namespace {

TEST(Pins, NameOneRelease) {
  for (const char* pin : {"freezegun==1.5.1", "A_b.c[x,y]==1!2.0rc1.post2.dev3+cpu.1", "pytz==2024"})
    EXPECT_EQ(PipPinProblem(pin), "") << pin;
  for (const char* pin : {"", "a", "a==", "a==1.*", "a>=1", "a===1", "a==1;x", "a==1.zip", "-e==1", "./a==1", "a==1\n"})
    EXPECT_NE(PipPinProblem(pin), "") << pin;
  for (const char* pin : {"tap@18.0.0", "@scope/x.js@1.2.3-rc.1+b"}) EXPECT_EQ(NpmPinProblem(pin), "") << pin;
  for (const char* pin : {"", "tap", "tap@18", "tap@latest", "a/b@1.0.0", "@a@1.0.0", "a@npm:b@1.0.0", "..@1.0.0"})
    EXPECT_NE(NpmPinProblem(pin), "") << pin;
  EXPECT_NE(PipPinProblem(std::string(1 << 20, 'a') + "==1"), "");
  EXPECT_EQ(PipName("A_.b[x]==1"), "a-b");
  EXPECT_EQ(NpmName("@scope/x@1.2.3"), "@scope/x");
}

}  // namespace
}  // namespace proctor
