"""Which addresses belong to the internet at large."""

from ipaddress import IPv4Address, ip_network

from adapters.hosts import Address

_GLOBAL_V6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Global to some or all versions of `ipaddress`, yet each can lead inside.
_INWARD = [
    ip_network("168.63.129.16/32"),  # Azure's services for its own machines
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("2001::/23"),  # protocol assignments, Teredo among them
    ip_network("2002::/16"),  # 6to4, which wraps any IPv4 address
]


def is_public(address: Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _GLOBAL_V6:
        return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _INWARD)
