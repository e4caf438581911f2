"""Requests, errors, and the table that leads from one to its handler."""

import inspect
import re
from dataclasses import dataclass

ROUTES = []
VM = "/nodes/{node}/qemu/{vmid}"


class ApiError(Exception):
    def __init__(self, message, status=500, errors=None):
        super().__init__(message)
        self.status, self.errors = status, errors


def bad_parameter(name, cause):
    return ApiError("Parameter verification failed.", 400, {name: cause})


@dataclass
class Request:
    method: str
    path: str
    params: dict
    token: object

    @property
    def call(self):
        """As in "POST clone", or "DELETE qemu" where the path ends in the name of a thing."""
        fixed = re.sub(r"/\d+$|/UPID.*|(?<=/content)/.*", "", self.path)
        return f"{self.method} {fixed.rsplit('/', 1)[1]}"


def route(method, pattern, *privileges):
    """Any one of `privileges` is needed on the VM or storage in the path. A handler's arguments are its schema."""
    expression = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern).replace("<volume>[^/]", "<volume>.")

    def register(handler):
        ROUTES.append((method, re.compile(expression), privileges, handler, inspect.signature(handler).parameters))
        return handler

    return register


def check_parameters(schema, given):
    for name, parameter in list(schema.items())[2:]:
        if name not in given and parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD:
            raise bad_parameter(name, "property is missing and it is not optional")
    for name, value in given.items():
        if name not in schema and "options" not in schema:
            raise bad_parameter(name, "property is not defined in schema")
        if isinstance(value, bool):
            raise bad_parameter(name, "type check ('boolean') failed")


def dispatch(cluster, request):
    for method, expression, privileges, handler, schema in ROUTES:
        if method != request.method or not (match := expression.fullmatch(request.path)):
            continue
        given = {name.replace("-", "_"): value for name, value in request.params.items()} | match.groupdict()
        if "vmid" in given:
            given["vmid"] = int(given["vmid"])
        # Privileges come first, so a VM that is missing and one that is another's look the same.
        if privileges:
            target = f"/vms/{given['vmid']}" if "vmid" in match.groupdict() else f"/storage/{given['storage']}"
            cluster.require(request.token, target, *privileges)
        if "node" in given:
            given["node"] = cluster.entry if given["node"] == "localhost" else given["node"]
            cluster.reach(given["node"])
        check_parameters(schema, given)
        return handler(cluster, request.token, **given)
    raise ApiError(f"Method '{request.method} {request.path}' not implemented", 501)
