#include "controller/signing/ledger.h"

#include <fcntl.h>
#include <sys/file.h>

#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/text/encoding.h"

namespace proctor {
namespace {

// A line is an object with this as its last member. What is signed is the same object without it.
constexpr std::string_view kSignatureKey = R"(,"sig":")";
constexpr size_t kSignatureSuffix = kSignatureKey.size() + 88 + 2;

}  // namespace

void Chain::Accept(std::string_view line) {
  const auto require = [&](bool holds, const char* cause) {
    if (!holds) throw BrokenChain(size_ + 1, cause);
  };
  const size_t body_size = line.size() - std::min(line.size(), kSignatureSuffix);
  const std::string_view suffix = line.substr(body_size);
  require(body_size != 0 && suffix.starts_with(kSignatureKey) && suffix.ends_with("\"}"), "it is not a signed entry");
  const std::string body = std::string(line.substr(0, body_size)) + "}";
  const std::string_view encoded = suffix.substr(kSignatureKey.size(), 88);
  const std::string signature = Base64Decode(encoded).value_or("");
  // Base64 has spare bits, so another text can give the same signature.
  require(Base64Encode(signature) == encoded && key_.Verifies(body, signature),
          "it was changed, or signed with another key");
  const Json entry = ParseJsonObject(body);
  require(entry.value("format", Json()) == 1, "its format is newer than this Proctor's");
  require(entry.value("seq", Json()) == size_ + 1 && entry.value("prev", Json()) == head(),
          "it does not follow the line before: an entry was dropped, moved or swapped");
  Extend(entry, line);
}

void Chain::Extend(const Json& entry, std::string_view line) {
  head_ = Sha256Hex(line);
  ++size_;
  if (listener_) listener_(entry, head_);
}

size_t Chain::AcceptFile(int file) {
  std::string pending;
  for (std::string chunk; !(chunk = ReadUpTo(file, 65536)).empty();) {
    pending += chunk;
    size_t start = 0;
    for (size_t end = 0; (end = pending.find('\n', start)) != std::string::npos; start = end + 1) {
      Accept(std::string_view(pending).substr(start, end - start));
    }
    pending.erase(0, start);
    if (pending.size() > kMaxLedgerLineBytes) throw BrokenChain(size_ + 1, "it is too long");
  }
  return pending.size();
}

std::string Chain::Draft(Json entry, const SigningKey& key) const {
  entry.update({{"format", 1}, {"seq", size_ + 1}, {"prev", head()}});
  std::string line = DumpJson(entry);
  const std::string signature = Base64Encode(key.Sign(line));
  line.pop_back();
  return fmt::format("{}{}{}\"}}", line, kSignatureKey, signature);
}

LedgerWriter::LedgerWriter(const std::filesystem::path& run, const SigningKey& key, Chain::Listener listener) try
    : path_(run / kLedgerFile),
      key_(key),
      file_(Open(path_, O_RDWR | O_CREAT | O_NOFOLLOW, 0666)),
      chain_(key, std::move(listener)) {
  Flush(run);
  Exclusively([] {});
} catch (const BrokenChain& broken) {
  Reject("{}:{}: {}; choose another --out", (run / kLedgerFile).native(), broken.line, broken.what());
}

void LedgerWriter::Exclusively(const std::function<void()>& work) {
  if (locked_) return work();
  Check(::flock(file_.get(), LOCK_EX), "lock", path_.native());
  locked_ = true;
  const std::shared_ptr<void> unlock(nullptr, [this](void* /*nothing*/) {
    ::flock(file_.get(), LOCK_UN);
    locked_ = false;
  });
  // A writer that died, or found the disk full, may have left part of a line.
  if (const size_t torn = chain_.AcceptFile(file_.get()); torn != 0) {
    const off_t end = Check(::lseek(file_.get(), -static_cast<off_t>(torn), SEEK_CUR), "mend", path_.native());
    Check(::ftruncate(file_.get(), end), "mend", path_.native());
  }
  work();
}

std::string LedgerWriter::Append(const Json& entry, bool durable) {
  Exclusively([&] {
    const std::string line = chain_.Draft(entry, key_);
    if (line.size() > kMaxLedgerLineBytes) Fail("{}: an entry would be too long to be read again", path_.native());
    const off_t end = ::lseek(file_.get(), 0, SEEK_CUR);
    try {
      WriteAll(file_.get(), line + "\n", path_.native());
      if (durable) Check(::fsync(file_.get()), "flush", path_.native());
    } catch (const std::exception&) {
      if (::lseek(file_.get(), end, SEEK_SET) == end) Check(::ftruncate(file_.get(), end), "mend", path_.native());
      throw;
    }
    chain_.Extend(entry, line);
  });
  return chain_.head();
}

}  // namespace proctor
