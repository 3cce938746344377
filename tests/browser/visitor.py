"""One person at a browser, who finds controls by their labels."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PATIENCE = 60_000
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}
PASSWORD = "folds-and-stacks-7"


class Visitor:
    def __init__(self, browser, url, **options):
        self.page = browser.new_context(base_url=url, viewport=DESKTOP, **options).new_page()
        self.page.set_default_timeout(PATIENCE)
        self.errors = []
        self.page.on("console", self._note_error)
        self.page.on("pageerror", lambda error: self.errors.append(f"{self.page.url}: {error}"))
        self.page.on("dialog", lambda dialog: dialog.accept())

    def _note_error(self, message):
        # Chromium logs every refusal's status. One for an asset is a fault; one for a page or a form is not.
        refusal = re.search(r"status of 4\d\d", message.text) and "/static/" not in message.location["url"]
        if message.type == "error" and not refusal:
            self.errors.append(f"{self.page.url}: {message.text}")

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, values):
        for label, value in values.items():
            self.field(label).fill(value)

    def attach(self, label, file):
        name, content = file
        self.field(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def let_settle(self):
        """A page that is still waiting for a job may redraw itself under the pointer."""
        expect(self.page.locator("[hx-trigger^=every]")).to_have_count(0)
        self.page.wait_for_load_state()

    def open_tab(self, name):
        self.let_settle()
        self.page.get_by_role("navigation", name="Competition").get_by_role("link", name=name, exact=True).click()
        expect(self.page.locator(".masthead [aria-current]")).to_have_text(name)
        self.let_settle()

    def sees(self, text):
        expect(self.page.get_by_role("main")).to_contain_text(text, use_inner_text=True)

    def download(self, name):
        self.page.wait_for_load_state()  # a download stops a page that is still loading, for good
        with self.page.expect_download() as started:
            self.page.get_by_role("link", name=name, exact=True).first.click()
        return started.value.path()

    def sign_in(self, name, password):
        self.page.goto("/")
        self.fill({"Username": name, "Password": password})
        self.press("Sign in")
        self.page.wait_for_url("/")

    def invite(self, button):
        self.press(button)
        return self.page.locator("#new-link code").inner_text()

    def join(self, link, name, team=None):
        self.page.goto(link)
        self.fill({"Username": name, "Password": PASSWORD, "Password (again)": PASSWORD})
        if team:
            self.fill({"Team name": team})
        self.press("Create account and join")
        self.sees("You have joined")

    def choose(self, files):
        self.attach("Out-of-fold predictions", files["oof"])
        self.attach("Test predictions", files["test"])

    def upload(self, name, files):
        self.open_tab("Upload")
        self.choose(files)
        self.fill({"Name": name})
        self.press("Upload")
        self.page.wait_for_url("/submissions/*/")

    def sees_state(self, state):
        expect(self.page.locator(f".page h2 [data-state={state}]")).to_be_visible()

    def faults(self):
        """Serious axe-core findings, light on a desktop and dark on a phone, and any sideways scrolling there."""
        found = self._serious_findings("light", DESKTOP) + self._serious_findings("dark", PHONE)
        if self.page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
            found.append("the page is wider than a phone")
        self.page.set_viewport_size(DESKTOP)
        return [f"{self.page.url}: {fault}" for fault in found]

    def _serious_findings(self, scheme, viewport):
        self.page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        self.page.set_viewport_size(viewport)
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        # Only the findings cross over: the whole report takes longer to transfer than to compute.
        return self.page.evaluate(
            """async (scheme) => (await axe.run({resultTypes: ["violations"]})).violations
                .filter((rule) => ["serious", "critical"].includes(rule.impact))
                .map((rule) => `${scheme}, ${rule.id} at ${rule.nodes[0].target}: ${rule.nodes[0].failureSummary}`)""",
            scheme,
        )
