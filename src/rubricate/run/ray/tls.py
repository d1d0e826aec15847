"""TLS between the driver and its workers. Both ends show, and trust only, a certificate that is made for one run."""

import ssl
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def new_credential() -> bytes:
    """A certificate and its key. Whoever has them can join the run, but cannot decrypt another's connection."""
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=rubricate")
    builder = x509.CertificateBuilder().subject_name(name).issuer_name(name).public_key(key.public_key())
    builder = builder.not_valid_before(datetime(2000, 1, 1)).not_valid_after(datetime(9999, 1, 1))  # clocks may differ
    certificate = builder.serial_number(x509.random_serial_number()).sign(key, None)
    return certificate.public_bytes(Encoding.PEM) + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def tls_context(credential: bytes, *, serves: bool = False) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serves else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    with TemporaryDirectory() as folder:  # ssl takes a key only from a file
        (file := Path(folder, "run.pem")).write_bytes(credential)
        context.load_cert_chain(file)
        context.load_verify_locations(file)
    return context
