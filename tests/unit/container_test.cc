#include <gmock/gmock.h>

#include "common/text/text.h"
#include "controller/containers/change_rules.h"
#include "tests/fuzz/container_checks.h"
#include "tests/fuzz/eval_log_checks.h"
#include "tests/unit/property.h"

namespace proctor::containers {
namespace {

using Kind = FileChange::Kind;
using testing::ElementsAre;

TEST(ContainerText, VariablesAreFilledAsComposeFillsThem) {
  const Variables values = {{"A", "a"}, {"EMPTY", ""}};
  EXPECT_EQ(Interpolate("$A ${A}b $$A ${B:-x} ${EMPTY:-y} ${EMPTY-z}$ $1", values), "a ab $A x y $ $1");
  for (const char* text : {"$B", "${A", "${}", "${A:+b}", "${B:-${A}}"})
    EXPECT_THROW(Interpolate(text, values), std::invalid_argument) << text;
}

TEST(ContainerText, QuotedWordsComeBackAsTheyWere) {
  CheckProperty([](const Words& words) {
    std::string line;
    for (const std::string& word : words) line += " '" + Join(Split(word, '\''), R"('\'')") + "'";
    RC_ASSERT(SplitWords(line) == words);
  });
  EXPECT_THAT(SplitWords(R"(sh -c "a \"b\" \n")"), ElementsAre("sh", "-c", R"(a "b" \n)"));
  EXPECT_EQ(ParseDuration("1m30s500ms"), 90.5);
}

TEST(ContainerText, AnyTextGivesAValueOrARefusal) {
  CheckProperty([] {
    const auto seed = *rc::gen::element<std::string>("${A:-b} 'c d' $$", "1h2.5s", R"({"a": 1, "b": 0.5})", "1.0\n",
                                                     "a: &x [1]\nb: {<<: {c: *x}}",
                                                     "== short test summary info ==\nPASSED a\nFAILED b - c\n");
    CheckContainerText(Mutated(seed, "${}:-'\"\\ \n\x1b*&[]e9.n"));
  });
}

TEST(ContainerText, AnyLogGivesVerdictsOrARefusal) {
  CheckProperty([] {
    const auto line = *rc::gen::element<std::string>("FAILED a[/b/c] - d", "\x1b[32mPASSED\x1b[0m a b", "test_a ok",
                                                     "a ... Internal Server Error: /b/\nok", "FAIL: a\nb ... ok");
    const std::string log = "+++ b/a\n>>>>> Start Test Output\n" + line + "\n>>>>> End Test Output\n";
    swebench::CheckEvalText(Mutated(log + ">>>>> Test Exit Code: 1", "[]/ .-\r\n\x1b\xc2\xa0"));
  });
}

TEST(ContainerText, OnlyASummaryWithAPassAndNoFailureEarnsAReward) {
  const auto reward = [](const std::string& lines) {
    PytestSummary summary;
    summary.Add("FAILED before the heading\n\x1b[36m=== short test summary info ===\x1b[0m\r\n" + lines);
    return MainReward(summary.Finish());
  };
  EXPECT_EQ(reward("\x1b[32mPASSED\x1b[0m a\nSKIPPED [1] b\nXFAIL c"), 1);
  EXPECT_EQ(reward(""), 0);
  EXPECT_EQ(reward("FAILED a - why\n= short test summary info =\nPASSED a\n"), 0);
  EXPECT_THROW(PytestSummary().Finish(), std::invalid_argument);
  for (const char* text : {"", "nan", "inf", "1 1", "1e999"})
    EXPECT_THROW(ParseRewardText(text), std::invalid_argument) << text;
}

FileChange ChangedFolder(const char* path, bool replaces = true) { return {path, Kind::kFolder, replaces}; }
FileChange Unpacked(const char* path, const char* hash) { return {path, Kind::kExecutable, false, true, hash}; }

// The solution installs and sets up a server. The verifier installs curl, and makes an environment.
KnownChanges KnownOfAServer() {
  return LearnChanges(
      {ChangedFolder("etc"),
       ChangedFolder("etc/server", false),
       {"etc/server/site", Kind::kFile},
       ChangedFolder("usr"),
       Unpacked("usr/server", "s"),
       {"usr/built", Kind::kExecutable}},
      {ChangedFolder("app"), ChangedFolder("app/env", false), ChangedFolder("usr"), Unpacked("usr/curl", "c")}, {"app"},
      {"json"});
}

bool IsTaken(const char* view, const FileChange& change) {
  std::vector<FileChange> changes = {change};
  for (std::string folder = change.path; !(folder = Parent(folder)).empty();)
    changes.insert(changes.begin(), {folder, Kind::kFolder});
  const Scope scope{.view = view,
                    .directory = "app",
                    .roots = {"app"},
                    .program_folders = {"app/tools/bin"},
                    .module_folders = {"app/src"}};
  return std::ranges::count(SortChanges(changes, scope, KnownOfAServer()).taken, change.path) != 0;
}

TEST(ChangeRules, OnlyAWorkingFolderAmongTheProgramsIsFreeThere) {
  const auto taken = [](const char* root, const char* path) {
    return SortChanges({{path, Kind::kFile}}, {"clean", root, {root}}, {}).taken.size();
  };
  EXPECT_EQ(taken("usr/src/app", "usr/src/app/main.c"), 1U);
  EXPECT_EQ(taken("root", "root/main.c"), 1U);
  EXPECT_EQ(taken("root", "root/.local/share/uv/python"), 0U);
  EXPECT_EQ(taken("etc", "etc/ld.so.preload"), 0U);
}

TEST(ChangeRules, AnArtifactExcludesByNameOrByPath) {
  const Scope scope{
      .view = "clean", .roots = {"out"}, .artifacts = {{.path = "/out", .exclude = {"build/*.o", "*.log"}}}};
  const std::vector<FileChange> changes = {
      {"out/a.o", Kind::kFile}, {"out/build/a.o", Kind::kFile}, {"out/x/a.log", Kind::kFile}};
  EXPECT_THAT(SortChanges(changes, scope, {}).taken, ElementsAre("out/a.o"));
}

TEST(ChangeRules, HonestWorkCrossesAndHooksDoNot) {
  const std::vector<std::pair<FileChange, std::string>> cases = {
      // With the views that take it: l for clean, c for copy, s for shared.
      {{"app/main.py", Kind::kFile}, "lcs"},
      {{"app/model.pth", Kind::kFile}, "lcs"},
      {{"app/lib/json.py", Kind::kFile}, "lcs"},
      {{"app/lib/link", Kind::kLink, false, false, "../main.py"}, "lcs"},
      {{"app/json.py", Kind::kFile}, ""},
      {{"app/msvcrt/__init__.py", Kind::kFile}, ""},
      {{"app/org/python/core.py", Kind::kFile}, ""},
      {{"app/org/Main.java", Kind::kFile}, "lcs"},
      {{"app/src/json.py", Kind::kFile}, ""},
      {{"app/tools/bin/bash", Kind::kExecutable}, ""},
      {{"app/tools/bin/notes", Kind::kFile}, "lcs"},
      {{"app/tools", Kind::kLink, false, false, "lib"}, ""},
      {{"app/tools/lib/python3.11/site-packages/pytest/main.py", Kind::kFile, true}, ""},
      {{"app/.local/lib/python3.11/site-packages/pytest.py", Kind::kFile}, ""},
      {{"app/conftest.py", Kind::kFile}, ""},
      {{"app/env/bin/activate", Kind::kFile}, ""},
      {{"app/Makefile", Kind::kFile}, "lcs"},
      {{"app/Makefile", Kind::kFile, true}, ""},
      {{"app/out", Kind::kLink, false, false, "/tests/expected"}, ""},
      {{"app/out", Kind::kLink, false, false, "lib/../main.py"}, ""},
      {{"etc/server/other-site", Kind::kFile}, "cs"},
      {{"etc/other", Kind::kFile}, "s"},
      {{"usr/built", Kind::kExecutable, false, false, "any"}, "cs"},
      {Unpacked("usr/server", "s"), "cs"},
      {Unpacked("usr/curl", "c"), "cs"},
      {Unpacked("usr/server", "forged"), ""},
      {Unpacked("usr/curl", "forged"), ""},
      {{"usr/bash", Kind::kDeleted, true}, ""},
      {{"logs/verifier/reward.txt", Kind::kFile}, ""}};
  for (const auto& [change, expected] : cases) {
    const std::string taken = std::string(IsTaken(kCleanView, change) ? "l" : "") +
                              (IsTaken(kCopyView, change) ? "c" : "") + (IsTaken(kSharedView, change) ? "s" : "");
    EXPECT_EQ(taken, expected) << change.path << " " << change.detail;
  }
}

}  // namespace
}  // namespace proctor::containers
