"""CI systems and code hosts, behind the protocols in `protocol`. Only this package knows vendors by name."""
