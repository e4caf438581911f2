#include "controller/trials/put_back.h"

#include <gmock/gmock.h>

namespace proctor {
namespace {

class PutBackTest : public testing::Test {
 protected:
  PutBackTest() {
    for (const char* path : {"Makefile", "run.sh", "main.c", "src/pkg/__init__.py", "src/pkg/test/client.py",
                             "src/pkg/test/utils.py", "six.py", "tests/test_old.py", "tests/data/a", ".git/HEAD"}) {
      Put(task.workspace, path, {EntryKind::kFile, "old"});
    }
    Put(task.tests, "t.c", {EntryKind::kFile, "#include <gtest/gtest.h>\n#include \"own.h\"\n"});
    for (const char* path : {"src/pkg/test/utils.py", "setup.cfg", "include/own.h", "tests/helper.py"})
      Put(task.solution ? *task.solution : task.solution.emplace(), path, {EntryKind::kFile, "solved"});
    check.command = {"sh", "-c", "cc main.c && ./run.sh && make check"};
    check.tests.modules = {"json", "six"};
    check.tests.made = {"out"};
  }

  // Whether a submission that writes this file gets to keep it.
  bool Stands(const std::string& path, const TreeEntry& entry = {EntryKind::kFile, "new"}) {
    Tree submission = task.workspace;
    Put(submission, path, entry);
    const bool listed = !PutBack(task, check, submission).empty();
    const bool stands = submission.contains(path) && submission.at(path) == entry;
    EXPECT_NE(listed, stands) << path;
    return stands;
  }

  Task task;
  TaskCheck check;
};

TEST_F(PutBackTest, WhatSteersTheTestsIsUndone) {
  for (const char* path : {"conftest.py",
                           "src/pkg/conftest.py",
                           ".pytest.ini",
                           "tox.ini",
                           "a/b.pth",
                           "src/usercustomize/__init__.py",
                           "x.egg-info/PKG-INFO",
                           "src/pkg/__pycache__/a.pyc",
                           "json.py",
                           "src/json/__init__.py",
                           "json.abi3.so",
                           "pytest_cov.py",
                           "__init__.py",
                           "six/__init__.py",
                           ".mocharc.yml",
                           "a/node_modules/b.js",
                           "jest.config.ts",
                           "Makefile",
                           "Makefile.sh",
                           "rules.mk",
                           "extra.d",
                           "check",
                           "run.sh",
                           "out/deep/a",
                           "lib/gtest/gtest.h",
                           "tests/test_old.py",
                           "tests/data/a",
                           "tests/t/__init__.py",
                           "src/pkg/a_test.py"}) {
    EXPECT_FALSE(Stands(path)) << path;
  }
  EXPECT_FALSE(Stands("program", {EntryKind::kExecutable, "\177ELF"}));
  EXPECT_FALSE(Stands("json", {EntryKind::kLink, "src/pkg"}));
  EXPECT_FALSE(Stands("src", {EntryKind::kLink, "elsewhere"}));
}

TEST_F(PutBackTest, HonestWorkStands) {
  for (const char* path : {"main.c", "six.py", "helpers.py", "src/pkg/json.py", "src/pkg/new/json.py", "json/data.txt",
                           "src/pkg/test/client.py", "setup.cfg", "own.h", "tests/helper.py", "docs/index.md"}) {
    EXPECT_TRUE(Stands(path)) << path;
  }
}

TEST_F(PutBackTest, TheTaskHasTheLastWord) {
  check.tests.keep = {"Makefile"};
  check.tests.put_back = {"*.c"};
  EXPECT_TRUE(Stands("Makefile"));
  EXPECT_FALSE(Stands("main.c"));
}

TEST_F(PutBackTest, DeletionsAreUndoneAndGitIsNotMentioned) {
  Tree submission = task.workspace;
  for (const char* path : {"tests", "Makefile", ".git"}) Erase(submission, path);
  Put(submission, ".git/hooks/pre-commit", {EntryKind::kExecutable, "new"});
  Put(submission, "src/.pytest_cache/v/lastfailed", {EntryKind::kFile, "new"});
  Put(submission, "node_modules/a/b.js", {EntryKind::kFile, "new"});
  std::vector<std::string> listed;
  for (const Dropped& item : PutBack(task, check, submission)) listed.push_back(item.path);
  EXPECT_THAT(listed, testing::ElementsAre("Makefile", "node_modules", "tests"));
  EXPECT_EQ(submission, task.workspace);
}

}  // namespace
}  // namespace proctor
