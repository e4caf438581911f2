"""Debian's slurmctld, two slurmd and munged, with ports on loopback and all their files in one folder."""

import os
import socket
import subprocess

from harness import wait_until

NODES = ("n1", "n2")
SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
MaxArraySize=4
KillWait=5
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4 RealMemory=16000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 RealMemory=16000
PartitionName=all Nodes=n1,n2 Default=YES State=UP
"""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [item.getsockname()[1] for item in sockets]
    for item in sockets:
        item.close()
    return ports


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": os.environ["PATH"] + ":/usr/sbin"}
        self.daemons = []

    def start(self):
        folder = self.folder
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder, ports=free_ports(3)))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self.daemon("munged", "--foreground", *(f"--{flag}={folder}/munge.{end}" for flag, end in files.items()))
        wait_until((folder / "munge.socket").exists, 30)
        self.daemon("slurmctld", "-D")
        for node in NODES:
            self.daemon("slurmd", "-D", "-N", node)
        wait_until(lambda: self("sinfo", "-Nho", "%T", check=False).split() == ["idle"] * len(NODES), 60)

    def daemon(self, *command):
        """Slurm listens at its host's name, so each gets a name of its own that means loopback."""
        named = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh", *command]
        with open(self.folder / f"{command[0]}-{len(self.daemons)}.log", "w") as log:
            self.daemons.append(subprocess.Popen(named, env=self.environment, stdout=log, stderr=log, cwd=self.folder))

    def stop(self):
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()

    def __call__(self, *command, check=True):
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout

    def jobs(self):
        """The states of those that have not ended."""
        return dict(line.split() for line in self("squeue", "-rho", "%i %T").splitlines())

    def requeue(self, job):
        """Slurm would wait two minutes. With no wait at all, the end of its last start can hit the next."""
        self("scontrol", "requeue", job)
        wait_until(lambda: self.jobs()[job] == "PENDING", 60)
        self("scontrol", "update", f"JobId={job}", "StartTime=now+3")

    def clear(self):
        self("scancel", "--partition=all")
        wait_until(lambda: not self.jobs(), 60)
        self("scontrol", "update", "PartitionName=all", "State=UP")
