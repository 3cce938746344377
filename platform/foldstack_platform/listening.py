"""Opening the web server's port, and the host names that it then answers to."""

import ipaddress
import socket

from django.conf import settings

from foldstack_stacking.problems import Refusal

DRAIN_SECONDS = 25  # for requests under way at a stop; Compose and Kubernetes kill after 30


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        message = f"Cannot listen on {host}:{port} ({error.strerror}). Try another --host or --port."
        raise Refusal.of("cannot_listen", message) from None
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback and not settings.HOST_NAMES:
        _answer_to_any_name(listener)
    return listener


def _answer_to_any_name(listener: socket.socket) -> None:
    """On a LAN, people use whichever name or address reaches the machine."""
    if settings.EMAIL_HOST:  # a forged Host header would then end up in a password reset link
        listener.close()
        raise Refusal.of("no_public_url", "This server sends mail, so set FOLDSTACK_PUBLIC_URL to its address.")
    settings.ALLOWED_HOSTS = ["*"]
