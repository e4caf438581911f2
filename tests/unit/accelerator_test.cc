// The choice between KVM and emulation, and the wait of a VM's threads for the host's CPUs.
#include "backends/qemu/accelerator.h"

#include <gmock/gmock.h>
#include <sched.h>

#include <ctime>
#include <latch>
#include <thread>

#include "backends/qemu/machine.h"
#include "common/base/clock.h"

namespace proctor {
namespace {

class Accelerator : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(cache_);
    ::setenv("PROCTOR_CACHE", cache_.c_str(), 1);
  }
  void TearDown() override {
    ::unsetenv("PROCTOR_CACHE");
    std::filesystem::remove_all(cache_);
  }

  // The first `failures` tries fail. Gives a letter for each try, k or t, and ! if the guest never started.
  static std::string Tries(AcceleratorChoice& choice, size_t failures) {
    std::string tries;
    try {
      choice.Start([&](bool kvm) {
        tries += kvm ? 'k' : 't';
        if (tries.size() <= failures) throw VmDidNotStart("the host is busy");
      });
    } catch (const VmDidNotStart&) {
      tries += '!';
    }
    return tries;
  }

  static std::string TriesOfANewRun(size_t failures) {
    AcceleratorChoice choice("/dev/null");
    return Tries(choice, failures);
  }

  std::filesystem::path cache_ = testing::TempDir() + "accelerator-" + std::to_string(::getpid());
};

TEST_F(Accelerator, OneFailureIsShownAndChangesNothing) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(TriesOfANewRun(1), "kk");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("the host is busy"));
  EXPECT_EQ(TriesOfANewRun(0), "k");
}

TEST_F(Accelerator, KvmIsBlamedOnlyIfEmulationWorksAndOnlyForADay) {
  EXPECT_EQ(TriesOfANewRun(3), "kkt!");
  EXPECT_EQ(TriesOfANewRun(2), "kkt");
  testing::internal::CaptureStderr();
  EXPECT_EQ(TriesOfANewRun(0), "t");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("the host is busy"));
  const std::filesystem::path verdict = *std::filesystem::directory_iterator(cache_);
  last_write_time(verdict, last_write_time(verdict) - std::chrono::hours(25));
  EXPECT_EQ(TriesOfANewRun(0), "k");
}

TEST_F(Accelerator, ARunKeepsItsFirstWhateverOtherRunsFind) {
  AcceleratorChoice accelerated("/dev/null");
  AcceleratorChoice emulated("/dev/null");
  EXPECT_EQ(Tries(accelerated, 0), "k");
  EXPECT_EQ(Tries(emulated, 2), "kkt");
  EXPECT_EQ(Tries(accelerated, 1), "k!");
  EXPECT_EQ(Tries(accelerated, 0), "k");
  ForgetKvmVerdict();
  EXPECT_EQ(Tries(emulated, 0), "t");
}

TEST_F(Accelerator, AFailureInAGuestThatRunsIsNotKvms) {
  int tries = 0;
  const auto install = [&](bool /*kvm*/) { throw std::runtime_error(std::to_string(++tries)); };
  EXPECT_THROW(AcceleratorChoice("/dev/null").Start(install), std::runtime_error);
  EXPECT_EQ(tries, 1);
}

// Each of four threads on one CPU works until all have had their share, so it waits for the shares of the other three.
TEST(CpuWait, IsThatOfOneThreadAndIsTakenOnce) {
  constexpr double kShareSec = 0.05;
  std::vector<pid_t> ids(4);
  std::latch worked(std::ssize(ids));
  std::latch resting(std::ssize(ids));
  std::latch measured(1);
  cpu_set_t one{};
  CPU_SET(static_cast<size_t>(::sched_getcpu()), &one);
  const double began = Now();
  std::vector<std::jthread> threads;
  threads.reserve(ids.size());
  for (pid_t& id : ids) {
    threads.emplace_back([&, mine = &id] {
      *mine = ::gettid();
      EXPECT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
      for (timespec used{}; used.tv_nsec < static_cast<long>(kShareSec * 1e9);)
        ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
      for (worked.count_down(); !worked.try_wait();) {
      }
      resting.count_down();
      measured.wait();
    });
  }
  resting.wait();
  CpuWait wait(::getpid(), ids);
  const double waited = wait.TakeSec();
  EXPECT_GT(waited, 2 * kShareSec);
  EXPECT_LT(waited, Now() - began);
  EXPECT_LT(wait.TakeSec(), waited);
  measured.count_down();
}

}  // namespace
}  // namespace proctor
