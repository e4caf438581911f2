// proctor keygen and verify
#include "controller/signing/verify.h"

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/trust.h"
#include "controller/signing/stamp.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShownLines = 100;

// That of --pubkey, or the user's own. Never one that merely lies in the run.
PublicKey TrustedKey(const Options& options) {
  if (!options.pubkey.empty()) return PublicKey::Load(options.pubkey);
  const fs::path own = OwnKeyFile();
  std::error_code unreadable;
  if (!fs::exists(own, unreadable))
    Reject("you have no key at {}; name the signer's public key with --pubkey", own.native());
  return SigningKey::Load(own);
}

}  // namespace

fs::path ExistingRun(const std::string& run) {
  std::error_code unreadable;
  if (!fs::is_directory(run, unreadable)) Reject("{}: no such run folder", run);
  return run;
}

std::string Describe(const Verification& result, const PublicKey& key) {
  if (!result.problems.empty()) {
    return fmt::format("Not verified. Problems: {}. The first: {}: {}.", result.problems.size(),
                       result.problems[0].place, result.problems[0].cause);
  }
  return fmt::format("Verified {} trial{} and {} files with the key {}.{}{}", result.trials,
                     result.trials == 1 ? "" : "s", result.files, key.Fingerprint().substr(0, 16),
                     result.head.empty() ? "" : " Head: " + result.head,
                     result.stamped_at ? ", stamped " + *result.stamped_at : "");
}

int KeygenCommand(const Options& options) {
  const SigningKey key = SigningKey::Generate();
  try {
    if (fs::exists(options.out + ".pub") || !key.Save(options.out))
      Reject("{}: it or its .pub exists already", options.out);
  } catch (const std::system_error& error) {
    Reject("{}: {}", options.out, error.code().message());
  }
  PrintResult(
      fmt::format("Wrote {0} and {0}.pub. The key's SHA-256 is {1}\n", Printable(options.out), key.Fingerprint()));
  return 0;
}

int VerifyCommand(const Options& options) {
  const fs::path run = ExistingRun(options.run);
  VerifyOptions asked = options.verify;
  asked.head = LowerCase(asked.head);
  if (!asked.tsa_ca.empty()) CheckCaFile(asked.tsa_ca);
  const PublicKey key = TrustedKey(options);
  const Verification result = Verify(run, key, asked);
  Json report = {{"format", 1},
                 {"ok", result.problems.empty()},
                 {"problems", Json::array()},
                 {"notes", result.notes},
                 {"checked", result.checked},
                 {"not_checked", result.not_checked},
                 {"trials", result.trials},
                 {"head", result.head.empty() ? Json() : Json(result.head)},
                 {"key_sha256", key.Fingerprint()},
                 {"stamped_at", result.stamped_at ? Json(*result.stamped_at) : Json()}};
  std::string text;
  for (const auto& [place, cause] : result.problems) {
    report["problems"].push_back({{"place", place}, {"cause", cause}});
    if (report["problems"].size() <= kShownLines)
      text += Printable(fmt::format("{}: {}", (run / place).native(), cause)) + "\n";
  }
  for (size_t i = 0; i < std::min(result.notes.size(), kShownLines); ++i)
    text += "Note: " + Printable(result.notes[i]) + "\n";
  for (const std::string& claim : result.checked) text += "Checked: " + claim + "\n";
  for (const std::string& claim : result.not_checked) text += "Not checked: " + claim + "\n";
  text += result.problems.empty() ? Describe(result, key)
                                  : fmt::format("Not verified. Problems: {}", result.problems.size());
  PrintResult((options.json ? DumpJson(report) : text) + "\n");
  return result.problems.empty() ? 0 : kExitProblemFound;
}

}  // namespace proctor
