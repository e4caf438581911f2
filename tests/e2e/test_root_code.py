"""What runs as root stays small enough to audit, and parses nothing with a library."""

import re
import subprocess

from harness import BIN, ROOT

LIMIT = 3500
LIBRARIES = {"JSON": "nlohmann::", "OpenSSL": "EVP_", "zlib": "crc32_z", "libseccomp": "seccomp_rule_add"}


def code_lines(text):
    return sum(1 for line in map(str.strip, text.splitlines()) if line and not line.startswith("//"))


def test_root_has_at_most_3500_lines_and_the_docs_say_how_many():
    files = [path for folder in ("supervisor/root", "common/base") for path in (ROOT / folder).rglob("*")]
    count = sum(code_lines(path.read_text()) for path in files if path.is_file())
    published = re.search(r"\| Code that runs as root \| ([\d,]+) lines", (ROOT / "docs/testing.md").read_text())[1]
    assert count <= LIMIT
    assert int(published.replace(",", "")) == round(count, -1)


def libraries_in(program):
    symbols = subprocess.check_output(["nm", "--demangle", program], text=True)
    return {name for name, symbol in LIBRARIES.items() if symbol in symbols}


def test_root_links_no_json_openssl_zlib_or_filter_compiler():
    assert libraries_in(BIN / "proctord") == set()
    assert libraries_in(BIN.parent / "libexec/proctor/proctord-service") == set(LIBRARIES)
