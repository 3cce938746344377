"""How a moment is written for people: the same on a page, in a refusal and in the audit log."""

from datetime import datetime, tzinfo


def local_time(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"
