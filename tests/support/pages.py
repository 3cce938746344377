"""Using pages inside the test's own process."""

import html
import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils.html import strip_tags


def text_of(response):
    """What a reader sees, on one line."""
    return " ".join(html.unescape(strip_tags(response.content.decode())).split())


def read(person, path):
    response = person.browser.get(path)
    assert response.status_code == 200, text_of(response)
    return text_of(response)


def press(person, action, data=None, on="/"):
    """Send a form from the page `on`, and read the page that follows."""
    return text_of(person.browser.post(action, data or {}, headers={"Referer": f"http://testserver{on}"}, follow=True))


def attached(files):
    return {field: SimpleUploadedFile(*file) for field, file in files.items()}


def link_in(text):
    """The path of the first absolute link."""
    return re.search(r"https?://[^/\s]+(/\S+/)", text)[1]
