"""The page's links and filters in Debian's Firefox, which Playwright cannot drive."""

import json
import shutil
import socket
import subprocess
import time

import pytest
from reports.samples import MANY

FIREFOX = shutil.which("firefox-esr")
pytestmark = pytest.mark.skipif(not FIREFOX, reason="firefox-esr is not on PATH")

BACKSPACE = "\ue003"


class Firefox:
    """A client of Marionette, Firefox's own protocol: each message is `length:JSON`."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        body = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(body), body))
        self._stream.flush()
        _, _, error, reply = self._receive()
        assert not error, error["message"]
        return reply.get("value")

    def act(self, command, selector, **parameters):
        (element,) = self.send("FindElement", using="css selector", value=selector).values()
        return self.send(command, id=element, **parameters)

    def type(self, text):
        self.act("ElementSendKeys", "#search", text=text)

    def visible(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(e => e.checkVisibility()).map(e => e.textContent)"""
        return self.send("ExecuteScript", script=script, args=[selector])

    def top(self, selector):
        script = "return document.querySelector(arguments[0]).getBoundingClientRect().top"
        return self.send("ExecuteScript", script=script, args=[selector])


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    profile = tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    command = [FIREFOX, "--headless", "--marionette", "--offline", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={"HOME": str(profile)}, **quiet) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + 90
            while not (port.exists() and port.read_text()):
                assert process.poll() is None, "Firefox ended"
                assert time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            address = "127.0.0.1", int(port.read_text())
            with socket.create_connection(address, 90) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


@pytest.fixture
def page(firefox, pytester, run):
    pytester.makepyfile(test_it=MANY)
    run("--modelcheck-html=report.html", "--tb=no")
    firefox.send("Navigate", url=(pytester.path / "report.html").as_uri())
    return firefox


def test_filters(page):
    assert page.visible(".tests li") == []
    page.type("column27")
    assert page.visible(".tests li") == ["test_it.py::test_crash[27] KeyError: '<b>column27'"]
    page.type(BACKSPACE * 8 + "cost2")
    assert page.visible("#filters label b") == ["11", "10", "1"]
    page.act("ElementClick", "label:has([value=passed])")
    assert page.visible(".badge") == ["PASS"]
    assert page.visible("#shown") == ["Showing 1 of 40"]


def test_a_link_that_was_followed_under_a_filter_is_in_view_after_a_reload(page):
    page.type("cost38")
    page.act("ElementClick", ".gate:not([hidden]) a")
    page.send("Refresh")
    time.sleep(0.3)  # a browser restores its position late
    assert len(page.visible(".gate")) == 40
    assert "cost38" in page.visible(".gate:has(:target)")[0]
    assert 0 <= page.top(":target") < 400
