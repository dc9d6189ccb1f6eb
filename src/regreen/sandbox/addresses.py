"""Where set-up may connect. Pure rules: the caller resolves names."""

import ipaddress
import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from regreen.sandbox.protocol import NetworkRules

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_WEB_PORTS = (80, 443)
_NOT_PUBLIC = tuple(
    map(
        ipaddress.ip_network,
        (
            *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3"),
            *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15"),
            *("192.0.0.0/24", "168.63.129.16/32"),  # Oracle's and Azure's instance services.
            "2001::/23",  # Teredo and other tunnels.
        ),
    )
)
_GLOBAL_V6 = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w*-]+(?:\.[\w-]+)*)\.?)(?::([0-9]{1,5}))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Place:
    host: str
    """A name in lower case, or an address in its usual form."""
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_place(authority: str, default_port: int) -> Place | None:
    if len(authority) > 260 or not (match := _AUTHORITY.fullmatch(authority.lower())):
        return None
    host, port = match[1] or match[2], int(match[3] or default_port)
    address = literal(host)
    return Place(str(address or host), port) if port < 65536 and (address or not match[1]) else None


def literal(host: str) -> Address | None:
    """Also `2130706433`, `0x7f.1` and `0177.0.0.1`, which resolvers take for addresses."""
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    with suppress(OSError, ValueError):
        return ipaddress.IPv4Address(socket.inet_aton(host))
    return None


def _unwrapped(address: Address) -> Address:
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    return (address.version == 4 or address in _GLOBAL_V6) and not any(address in net for net in _NOT_PUBLIC)


def is_listed(place: Place, entries: Iterable[str]) -> bool:
    """An entry is a host or `*.DOMAIN`, for the web's ports, or either with `:PORT`."""
    for entry in entries:
        listed = parse_place(f"[{entry}]" if entry.count(":") > 1 and "[" not in entry else entry.strip(), 0)
        if listed and place.port in ((listed.port,) if listed.port else _WEB_PORTS):
            below = listed.host.startswith("*.") and not literal(place.host)
            if place.host.endswith(listed.host[1:]) if below else place.host == listed.host:
                return True
    return False


def is_named(place: Place, rules: NetworkRules) -> bool:
    return is_listed(place, (*rules.hosts, *rules.private_hosts, *rules.credentials))


def refusal_by_name(place: Place, rules: NetworkRules) -> str | None:
    """Asked before resolving, since a look-up alone carries a name to the outside."""
    if is_named(place, rules):
        return None
    if rules.hosts:
        return "it is not in network.hosts"
    return None if place.port in _WEB_PORTS else "a port other than 80 or 443 must be listed in network.hosts"


def refusal_by_address(place: Place, addresses: Sequence[Address], rules: NetworkRules) -> str | None:
    if all(map(is_public, addresses)) or is_listed(place, rules.private_hosts):
        return None
    return "it has a private address, and is not in network.private_hosts"
