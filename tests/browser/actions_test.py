"""Signing in, and what it allows."""

import base64
import io
import re
import tarfile

from page import panel, until
from selenium.webdriver.common.keys import Keys
from site_under_test import HTML_NAME, command, free_port, path_of

RELEASE = ["--release", "v1"]
READ_PICTURE = """
const canvas = document.querySelector(".preview canvas");
const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
return [...new Uint32Array(data.buffer)];
"""


def test_a_campaign_is_paused_resumed_and_cancelled(page, site):
    with site.slow_campaign("steered"):
        page.open("campaigns/steered")
        page.click("Pause")
        page.fill("secret", "no-such-token" + Keys.ENTER)
        page.sees("unknown, expired or revoked", "dialog")
        page.fill("secret", site.write_token + Keys.ENTER)
        page.sees("write token")
        page.reload()
        for label, state in ("Pause", "paused"), ("Resume", "running"):
            page.click(label)
            site.await_state("steered", state)
            page.sees(state, "h1")
        page.click("Cancel")
        page.click("Keep it")
        assert site.get("campaigns/steered")["state"] == "running"
        page.click("Cancel")
        page.click("Cancel it")
        site.await_state("steered", "cancelled")
        page.click("Sign out")
        page.sees("Sign in to see")
        assert page.run("return sessionStorage.length + localStorage.length") == 0
        page.leave()
    page.excuse("401")


def test_a_built_in_is_submitted_and_shows_its_routing_mask(page, site):
    page.open("submit")
    page.choose("kernel", "attention_cpu (c)")
    page.fill("campaign", "submitted")
    page.click("Sign in to submit")
    page.sign_in(site.write_token)
    page.sees("write token", ".top")
    page.fill("trials", "4")
    page.choose("strategy", "random")
    for shapes, complaint in ("length", "Shapes: "), ("lenght=256", "lenght"):
        page.fill("shapes", shapes)
        page.click("Submit")
        page.sees(complaint, ".notice.failed")
    page.excuse("400")
    page.fill("shapes", "length=256 heads=2")
    page.click("Submit")
    page.sees("submitted", "h1")
    stored = site.get("campaigns/submitted")
    assert (stored["strategy"], stored["orders"]["trials"]) == ("random", 4)
    assert [(shape["length"], shape["causal"]) for shape in stored["shapes"]] == [(256, 1)]

    site.await_state("submitted", "done")
    routed = next(row for row in site.results("submitted") if row["config"]["LOW"] == "int8")
    page.open(f"campaigns/submitted/trials/{routed['id']}")
    [preview] = routed["details"]["previews"]
    cells, pixels = base64.b64decode(preview["cells"]), page.run(READ_PICTURE)
    pairs = set(zip(cells, pixels, strict=True))
    assert len(pairs) == len(set(cells)) == len(set(pixels)) > 1, "a colour for each value"
    assert "INT8" in page.text(panel("Routing mask"))


def test_every_format_is_downloaded(page, site):
    for view, source in (f"{path_of(HTML_NAME)}/export", [HTML_NAME]), ("releases/v1", RELEASE):
        page.open(view)
        page.fill("budgets", "1e-1, 1e-5" + Keys.ENTER)
        budgets = ["--max-error", "1e-1", "--max-error", "1e-5"]
        for form in "header", "json", "csv", "python":
            page.find(f"[name=format][value={form}]").click()
            expected = command("export", *source, "--format", form, *budgets)
            assert page.download("Download")[1].decode() == expected

    page.open(f"{path_of(HTML_NAME)}/export?format=library&prefix=mine")
    assert any(name.endswith(".c") and b"mine_" in text for name, text in unpacked(page))
    page.open(f"{path_of(HTML_NAME)}/export?format=vllm&size_key=n")
    assert any(name.endswith(".json") and b'"DIGITS"' in text for name, text in unpacked(page))
    assert page.download("CSV")[1].decode() == command("results", HTML_NAME, "--format", "csv")


def test_the_forms_offer_what_the_help_lists(page, site):
    def listed(name, option):
        names = re.search(rf"{option} \w+ +(.*)", command(name, "--help"))[1]
        return names.replace(" (default)", "").split(", ")

    def values(selector):
        return [element.get_attribute("value") for element in page.all(selector)]

    page.open("submit")
    assert values("[name=strategy] option") == ["", *listed("submit", "--strategy")]
    formats = listed("export", "--format")
    formats.remove("triton")  # a set's page offers it
    page.open("releases/v1")
    assert values("[name=format]") == formats
    page.open(f"{path_of(HTML_NAME)}/export")
    formats.remove("operators")  # a server has no binary of a C kernel
    assert values("[name=format]") == formats
    buttons = [button.text.lower() for button in page.all(f"{panel('All trials')} button")]
    assert buttons == site.fleet.get("formats")["results"]


def unpacked(page):
    with tarfile.open(fileobj=io.BytesIO(page.download("Download")[1])) as archive:
        return [(file.name, archive.extractfile(file).read()) for file in archive if file.isfile()]


def test_a_server_asks_for_a_token_to_read(page, site):
    port, token = free_port(), site.grant("read", "reader")
    serve = ["serve", "--http", f"127.0.0.1:{port}", "--listen", "tcp://127.0.0.1:*"]
    with site.other_server(port, *serve) as url:
        page.open("campaigns/recorded", url)
        assert "Sign in to see this server" in page.text()
        page.fill("secret", token + Keys.ENTER)
        page.sees("Speed-error frontier")
        page.sees("Live", ".connection")
        assert b"attention_lookup" in page.download("Download header")[1]
        page.open("submit", url)
        assert "It needs a write token" in page.text()
        assert not page.console_errors()

        command("revoke", "reader")
        page.click("Fleet")
        until(lambda: "revoked" in page.text(".banner") and "Sign in to see" in page.text())
        page.leave()
    page.excuse("401")
