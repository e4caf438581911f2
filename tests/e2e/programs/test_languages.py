"""Ordinary programs build and run under the default policies, for the agent and in a runner, and record nothing."""

import json

import pytest
from harness import Proctor, jsonl, write

# Each makes far more garbage than it has memory, uses a thread or a connection to itself, and prints 7.
JAVA = """import java.net.*;
public class M { static byte[] last;
  public static void main(String[] a) throws Exception {
    for (int i = 0; i < 2000; i++) last = new byte[300_000];
    var server = new ServerSocket(0, 1, InetAddress.getLocalHost());
    new Socket(InetAddress.getLocalHost(), server.getLocalPort()).getOutputStream().write(7);
    java.security.MessageDigest.getInstance("SHA-256");
    var runtime = Runtime.getRuntime();
    if (runtime.maxMemory() < 256 << 20 && runtime.availableProcessors() == 1)
      System.out.println(server.accept().getInputStream().read());
  } }
"""
NODE = """const net = require("net"), os = require("os"), v8 = require("v8");
for (let i = 0; i < 1000; i++) globalThis.last = new Array(50000).fill(i);
if (os.totalmem() != 256 << 20 || v8.getHeapStatistics().heap_size_limit > 300 << 20) process.exit(1);
const server = net.createServer(peer => peer.end("7")).listen(0, "localhost", () =>
  net.connect(server.address().port, "localhost").on("data", text => { console.log(`${text}`); server.close(); }));
"""
GO = """package main
import ("fmt"; "runtime")
var last []byte
func main() {
  for i := 0; i < 2000; i++ { last = make([]byte, 300000) }
  answer := make(chan int)
  go func() { answer <- 6 + runtime.NumCPU() }()
  fmt.Println(<-answer)
}
"""
RUST = """fn main() {
  let cpus = std::thread::spawn(|| std::thread::available_parallelism().unwrap().get());
  println!("{}", 6 + cpus.join().unwrap());
}
"""
THREADS = """#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
static void* work(void* n) { return n; }
int main(void) {
  pthread_t threads[20];
  int* n = malloc(sizeof *n);
  for (int i = 0; i < 20; i++) pthread_create(&threads[i], 0, work, n);
  for (int i = 0; i < 20; i++) pthread_join(threads[i], 0);
  *n = 7;
  printf("%d\\n", *n);
  free(n);
}
"""
DEEP = """#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
static long down(long n) { volatile char pad[1000]; pad[0] = 1; return n ? down(n - 1) + pad[0] : 0; }
static void* work(void* n) { return (void*)down((long)n); }
int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, work, (void*)60000);
  pthread_join(thread, 0);
  down(100000);
  struct rlimit all = {RLIM_INFINITY, RLIM_INFINITY};
  if (setrlimit(RLIMIT_STACK, &all) == 0) puts("7");
}
"""
CONTEST = """import multiprocessing, resource, sys, threading
def down(n): return n and down(n - 1) + 1
def main():
    with multiprocessing.Pool() as pool: print(sum(pool.map(abs, [-3, -4])) + down(50_000) - 50_000)
if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_STACK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    sys.setrecursionlimit(10**6)
    threading.stack_size(512 << 20)
    (thread := threading.Thread(target=main)).start()
    thread.join()
"""


def sanitized(kinds, source=THREADS):
    return "m.c", source, f"gcc -pthread -fsanitize={kinds} -o m m.c", "./m"


PROGRAMS = {
    "java": ("M.java", JAVA, "javac M.java", "java M"),
    "node": ("m.js", NODE, "true", "node m.js"),
    "go": ("m.go", GO, "go build -o m m.go", "./m"),
    "rust": ("m.rs", RUST, "rustc -Cstrip=symbols m.rs", "./m"),
    "asan-ubsan": sanitized("address,undefined"),
    "lsan": sanitized("leak"),
    "tsan": sanitized("thread"),
    "deep-stack": ("m.c", DEEP, "gcc -pthread -o m m.c", "./m"),
    "python": ("m.py", CONTEST, "true", "python3 m.py"),
}


def program_task(folder, file, source, build, run):
    check = f"build = {json.dumps(build.split())}\ncommand = {json.dumps(run.split())}\ntimeout_sec = 30"
    files = {
        "task.toml": f'[environment]\nmemory_mb = 256\n[[check]]\nkind = "stdio"\ncases = "c.jsonl"\n{check}\n',
        "tests/c.jsonl": jsonl({"stdout": "7"}),
        f"workspace/{file}": source,
    }
    return write(folder / "task", files)


@pytest.mark.parametrize(
    ("backend", "name"),
    [
        *(("local", name) for name in PROGRAMS),
        pytest.param("qemu", "asan-ubsan", marks=pytest.mark.vm),
        *(pytest.param("qemu", name, marks=pytest.mark.slow) for name in ("lsan", "tsan", "deep-stack", "python")),
    ],
)
def test_a_program_works_for_the_agent_and_in_a_runner(tmp_path, backend, name):
    *_, build, run = PROGRAMS[name]
    result = Proctor(tmp_path, backend).run(program_task(tmp_path, *PROGRAMS[name]), f"{build} && {run}")
    assert (result.printed, result["agent_end"], result.agent["exit_code"]) == ("7\n", "exited", 0), result.agent
    assert (result["score"], result["violations"]) == (1, []), result.cases


def test_a_sanitizer_still_finds_faults_and_leaks_where_the_policy_lets_it_look(local, tmp_path):
    task = program_task(tmp_path, *sanitized("address"))
    [case] = local.grade(task, {"m.c": THREADS.replace("*n = 7", "n[1] = *n = 7")}).cases.values()
    assert (case["passed"], "exited with status 1" in case["reason"]) == (False, True)
    policy = '{"extends": "test-runner", "syscalls": {"allow": ["ptrace"]}, "environment": {"LSAN_OPTIONS": null}}'
    looking = ("--runner-policy", write(tmp_path, {"leaks.json": policy}) / "leaks.json")
    leaky = {"m.c": THREADS.replace("free(n)", "for (int i = 0; i < 9; i++) n = malloc(9)")}
    assert local.grade(task, {"m.c": THREADS}, *looking)["score"] == 1
    [case] = local.grade(task, leaky, *looking).cases.values()
    assert (case["passed"], "leaked" in case["log"]) == (False, True)


def test_endless_recursion_ends_one_process_and_not_the_agent(local, tmp_path):
    file, source, build, run = PROGRAMS["deep-stack"]
    task = program_task(tmp_path, file, source.replace("60000", "0").replace("100000", "-1"), build, run)
    result = local.run(task, f"{build}; {run}; echo $?")
    assert (result.printed, result["agent_end"]) == ("139\n", "exited")
