"""An RFC 3161 authority on loopback. `openssl ts` makes every reply."""

import contextlib
import http.server
import subprocess
import threading

from harness import write

SETTINGS = """[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""
NEW_CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


def openssl(folder, line, **options):
    return subprocess.run(["openssl", *line.split()], cwd=folder, capture_output=True, check=True, **options).stdout


@contextlib.contextmanager
def authority(folder, alter=lambda query: query):
    """Yields its URL. FOLDER/ca.pem vouches for it."""
    write(folder, {"tsa.cnf": SETTINGS, "serial": "01\n"})
    openssl(folder, f"{NEW_CERTIFICATE} -subj /CN=test-ca -keyout ca.key -out ca.pem")
    uses = "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE"
    openssl(
        folder, f"{NEW_CERTIFICATE} -subj /CN=test-tsa -keyout tsa.key -out tsa.pem -CA ca.pem -CAkey ca.key {uses}"
    )

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            query = alter(self.rfile.read(int(self.headers["content-length"])))
            reply = openssl(folder, "ts -reply -config tsa.cnf -queryfile /dev/stdin", input=query)
            self.send_response(200 if self.headers["content-type"] == "application/timestamp-query" else 415)
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
