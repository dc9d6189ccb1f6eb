"""Pure rules: nothing here connects or resolves."""

from ipaddress import ip_address

import pytest

from regreen.sandbox import environment
from regreen.sandbox.addresses import (
    Place,
    is_listed,
    literal,
    parse_place,
    refusal_by_address,
    refusal_by_name,
)
from regreen.sandbox.protocol import NetworkRules

PRIVATE = """
127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.169.254
100.100.100.200 168.63.129.16 192.0.0.192 224.0.0.1 255.255.255.255 [::1] [::] [fe80::1] [fd00:ec2::254]
[ff02::1] [::ffff:127.0.0.1] [::ffff:a9fe:a9fe] [::10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:a00:1::]
[2001::1] [fec0::1] 0xa9fea9fe 10.0.0.1.
"""
PUBLIC = "93.184.216.34 172.32.0.1 1572395042 [2606:2800::1] [::ffff:93.184.216.34] [64:ff9b::93.184.216.34]"


def refusal(authority, **rules):
    place = parse_place(authority, 443)
    return refusal_by_address(place, [literal(place.host)], NetworkRules(**rules))


def test_private_addresses_are_refused_in_every_spelling():
    assert [each for each in PRIVATE.split() if not refusal(each)] == []
    assert [each for each in PUBLIC.split() if refusal(each)] == []


def test_only_private_hosts_opens_a_private_address():
    assert refusal("10.0.0.1", hosts=("10.0.0.1",))
    assert refusal("10.0.0.1:5432", private_hosts=("10.0.0.1",))
    assert not refusal("0xa.1", private_hosts=("10.0.0.1",))
    assert not refusal("[fd00::1]", private_hosts=("FD00:0::1",))


def test_one_private_address_among_a_names_is_enough_to_refuse():
    found = [ip_address("93.184.216.34"), ip_address("10.0.0.1")]
    assert refusal_by_address(Place("mixed.example", 443), found, NetworkRules())


@pytest.mark.parametrize(
    ("authority", "entry", "expected"),
    [
        ("Files.Example.COM.", "files.example.com", True),
        ("a.b.example.com", "*.example.com", True),
        ("example.com", "*.example.com", False),
        ("badexample.com", "*.example.com", False),
        ("example.com.evil.test", "example.com", False),
        ("example.com:8443", "example.com", False),
        ("example.com:8443", "example.com:8443", True),
        ("10.0.0.1", "*.0.0.1", False),
    ],
)
def test_lists_match_whole_names_and_ports(authority, entry, expected):
    assert is_listed(parse_place(authority, 443), [entry]) is expected


def test_a_list_narrows_and_without_one_only_the_webs_ports_are_open():
    assert refusal_by_name(Place("b.example", 443), NetworkRules(hosts=("a.example",)))
    assert refusal_by_name(Place("b.example", 25), NetworkRules())
    assert not refusal_by_name(Place("b.example", 443), NetworkRules())


@pytest.mark.parametrize(
    "authority", ["", "a@b", "a:70000", "a b", "[fe80::1%eth0]", "[:::]", "é.example", "a:1:2"]
)
def test_what_is_not_a_host_is_not_guessed_at(authority):
    assert parse_place(authority, 443) is None


def test_index_settings_are_passed_on_without_their_secrets():
    machine = {"PIP_INDEX_URL": "https://me:p@ss@index.example/simple", "GOPROXY": "https://go.example?key=1"}
    machine |= {"NPM_TOKEN": "hidden", "UV_INDEX": "https://index.example/ghp_" + "a1B2" * 9}
    env = environment.for_commands({"PATH": "/bin"}, machine)
    assert {name: env[name] for name in machine if name in env} == {
        "PIP_INDEX_URL": "https://index.example/simple"
    }
