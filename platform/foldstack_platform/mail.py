"""Sending mail so that a mail server's answer reaches the log, and neither a page nor the other messages."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.core.mail import EmailMessage
from django.core.mail.backends import smtp

log = logging.getLogger(__name__)


class Backend(smtp.EmailBackend):
    """Sends in the background unless told to `wait`: a slower reset page would tell that an address has an account."""

    def __init__(self, *, wait: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.wait = wait

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        if self.wait:
            self._send_each(email_messages)
        else:
            threading.Thread(target=self._send_each, args=[email_messages], daemon=False).start()
        return len(email_messages)

    def _send_each(self, messages: Sequence[EmailMessage]) -> None:
        """A connection for each, since servers hang up after a refusal or a few messages."""
        for sent, message in enumerate(messages):
            try:
                self.open()
            except OSError as error:
                log.warning(
                    "Could not reach %s, so %s messages were not sent: %s", self.host, len(messages) - sent, error
                )
                return
            try:
                super().send_messages([message])
            except (OSError, ValueError) as error:  # refused, or not an address
                log.warning("Could not send '%s': %s", message.subject, error)
            finally:
                with suppress(OSError):
                    self.close()
