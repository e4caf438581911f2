#include "controller/image/package_chain.h"

#include <fcntl.h>

#include <future>
#include <vector>

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"
#include "controller/image/recipe.h"
#include "host-shim/process.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
constexpr std::string_view kHashField = "\nSHA256: ";
constexpr size_t kHashDigits = 64;

[[noreturn]] void RefuseLink(const fs::path& file, std::string_view cause) {
  Fail("{}: {}; `proctor image iso --refresh` downloads it again, and so does a run once the folder is deleted",
       file.native(), cause);
}

Fd OpenLink(const fs::path& file) {
  Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) RefuseLink(file, std::generic_category().message(errno));
  return fd;
}

// The text that the signatures cover, and nothing around it. Debian signs with several keys, and a keyring need not
// have them all, so gpgv's exit status says too little.
std::string SignedText(const fs::path& file) {
  if (!FindProgram("gpgv")) Fail("gpgv is missing: install the package gpgv");
  Pipe status = MakePipe();
  const Fd null = Open("/dev/null", O_WRONLY);
  std::string text;
  Process gpgv({"gpgv", "--keyring", kKeyring, "--status-fd=3", "--logger-fd=4", "--output=-"},
               {.input = OpenLink(file).get(), .shared = {status.write.get(), null.get()}});
  status.write.Close();
  gpgv.Wait([&](const std::string& more) { text += more; });
  const std::string said = ReadUpTo(status.read.get(), 65536);
  const auto says = [&](const char* word) { return said.find(fmt::format("\n[GNUPG:] {} ", word)) != said.npos; };
  if (!says("GOODSIG") || says("BADSIG") || says("ERROR")) RefuseLink(file, "Debian did not sign it");
  return text;
}

void RequireListed(const std::string& release, const fs::path& file, const std::string& hash) {
  const std::string name = " main/binary-amd64/" + file.filename().native();
  for (const std::string& line : Split(release, '\n')) {
    if (line.starts_with(" " + hash + " ") && line.ends_with(name)) return;
  }
  RefuseLink(file, "InRelease has another hash for it");
}

// Hashes an index and collects the hashes in it, in one reading, so that both are of the same bytes.
std::string ReadIndex(const fs::path& file, std::vector<std::string>& listed) {
  const Fd fd = OpenLink(file);
  Sha256 hash;
  std::string window;
  std::vector<char> buffer(size_t{1} << 18);
  for (std::string_view chunk; !(chunk = ReadSome(fd.get(), buffer).value()).empty();) {
    hash.Add(chunk);
    window += chunk;
    const size_t field_size = kHashField.size() + kHashDigits;
    const size_t whole = window.size() - std::min(window.size(), field_size - 1);  // Later ones may be cut.
    // A search for the field's rarest byte is the quickest.
    for (size_t at = 0; (at = window.find('H', at + 2) - 2) < whole; ++at) {
      if (window.compare(at, kHashField.size(), kHashField) != 0) continue;
      listed.push_back(window.substr(at + kHashField.size(), kHashDigits));
    }
    window.erase(0, whole);
  }
  return hash.Hex();
}

std::map<std::string, std::string> HashDebs(const fs::path& dir) {
  std::map<std::string, std::string> hashes;
  for (const fs::directory_entry& deb : fs::directory_iterator(dir / "debs")) {
    hashes["debs/" + deb.path().filename().native()] = Sha256HexOfFile(OpenLink(deb).get());
  }
  return hashes;
}

}  // namespace

fs::path EnsurePackages(const std::set<std::string>& packages, bool refresh) {
  const std::vector<std::string> names(packages.begin(), packages.end());
  fs::path entry = CacheEntry("packages", {RecipeDir() / "make-packages"}, Join(names, " "));
  EnsureEntry(entry, "make-packages", names, refresh, "fetching the Debian 13 packages " + Join(names, ", "));
  return entry;
}

std::map<std::string, std::string> VerifyPackages(const fs::path& dir) {
  auto hashing = std::async(std::launch::async, HashDebs, dir);
  std::map<std::string, std::string> files;
  std::vector<std::string> listed;
  for (const fs::directory_entry& item : fs::directory_iterator(dir / "dists")) {
    const fs::path& suite = item.path();
    const std::string name = suite.filename();
    const std::string release = SignedText(suite / "InRelease");
    if (release.find("\nCodename: " + name + "\n") == std::string::npos) {
      RefuseLink(suite / "InRelease", "it is of another suite");
    }
    for (const char* file : {"InRelease", "Packages.xz"}) {
      files[fmt::format("dists/{}/{}", name, file)] = Sha256HexOfFile(OpenLink(suite / file).get());
    }
    RequireListed(release, suite / "Packages.xz", files["dists/" + name + "/Packages.xz"]);
    RequireListed(release, suite / "Packages", ReadIndex(suite / "Packages", listed));
  }
  std::map<std::string, std::string> debs = hashing.get();
  std::map<std::string, std::string> unlisted;
  for (const auto& [path, hash] : debs) unlisted[hash] = path;
  for (const std::string& hash : listed) unlisted.erase(hash);
  if (!unlisted.empty()) RefuseLink(dir / unlisted.begin()->second, "no Packages has its hash");
  files.merge(debs);
  return files;
}

}  // namespace proctor
