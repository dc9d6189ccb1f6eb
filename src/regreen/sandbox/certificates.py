"""A certificate authority for one sandbox, so that the proxy can add credentials inside TLS."""

import socket
import ssl
import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from regreen.sandbox.addresses import literal
from regreen.sandbox.environment import machine_certificates

_SIGNS_ONLY_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


class Authority:
    """Its key lives only in this process's memory."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("regreen set-up proxy")
        self.certificate = self._sign(
            self._name, self._key, x509.BasicConstraints(ca=True, path_length=0), _SIGNS_ONLY_CERTIFICATES
        )
        self._outward = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if trusted := machine_certificates(environment):
            self._outward.load_verify_locations(cadata=trusted.decode("ascii"))
        self._inward: dict[str, ssl.SSLContext] = {}

    def verify(self, server: socket.socket, host: str) -> ssl.SSLSocket:
        return self._outward.wrap_socket(server, server_hostname=host)

    def answer_as(self, client: socket.socket, host: str) -> ssl.SSLSocket:
        if host not in self._inward:
            key, address = ec.generate_private_key(ec.SECP256R1()), literal(host)
            names = x509.SubjectAlternativeName([x509.IPAddress(address) if address else x509.DNSName(host)])
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            with tempfile.NamedTemporaryFile(buffering=0) as file:  # `ssl` takes keys only from files.
                file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
                file.write(self._sign(_name("registry"), key, names))
                context.load_cert_chain(file.name)
            self._inward[host] = context
        return self._inward[host].wrap_socket(client, server_side=True)

    def _sign(
        self, name: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> bytes:
        now, day = datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(
            self._name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        subject = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        for extension in (*extensions, subject, issuer):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])
