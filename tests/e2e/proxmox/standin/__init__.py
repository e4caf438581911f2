"""A stand-in for Proxmox VE's REST API, on loopback. It is not Proxmox.

Its privilege checks, limits and error texts follow the source of qemu-server 9.2.6, pve-storage 9.1.7,
pve-http-server 6.0.5, pve-access-control 9.1.1 and pve-manager 9.2.11.
"""

from . import agent, machines, storage  # noqa: F401 (they register their routes)
