"""What holds in every view."""

from functools import partial

from page import panel, until
from selenium.webdriver.common.keys import Keys
from site_under_test import HTML_NAME, path_of

TABS = ["", "/parameters", "/trials", "/failures", "/roofline", "/export"]
UNNAMED_CONTROLS = """
const named = (control) => control.ariaLabel || control.labels?.length
    || (control.matches("a, button") && control.textContent.trim());
const controls = document.querySelectorAll("a, button, input, select, textarea, canvas");
return [...controls].filter((control) => !named(control)).map((control) => control.outerHTML);
"""


def every_view(site):
    named = path_of(HTML_NAME)
    trials = {row["status"]: row["id"] for row in site.results(HTML_NAME)}
    yield from (f"{campaign}{tab}" for campaign in (named, "campaigns/recorded") for tab in TABS)
    yield from (f"{named}/trials/{trial}" for trial in trials.values())
    yield f"compare?a=release:v1&b=campaign:{named.partition('/')[2]}"
    yield from ["campaigns", "best", "releases", "releases/v1", "fleet", "submit"]


def test_every_view_fits_a_phone_and_keeps_text_as_text(page, site):
    page.resize(380)
    page.prefer("dark")
    for view in every_view(site):
        page.open(view)
        assert page.all("h1") and not page.all(".state.failure, .state.loading"), view
        assert not page.all("#injected, main script"), view
        assert not any(word in page.text() for word in ("undefined", "NaN", "null", "[obj")), view
        assert not page.run(UNNAMED_CONTROLS), view
        assert page.run("return document.body.scrollWidth <= document.body.clientWidth"), view


def test_html_in_names_messages_and_logs_is_shown_as_written(page, site):
    page.open("campaigns")
    page.click(HTML_NAME)
    assert page.text("h1").startswith(HTML_NAME) and page.driver.title.startswith(HTML_NAME)
    page.click("Failures")
    error = "<img id=injected src=x onerror=alert(1)>"
    [cause] = [row for row in page.table("Causes") if error in row["Cause"]]
    page.click(cause["Example"])
    assert error in page.text(panel("Compiler log"))
    page.open(f"{path_of(HTML_NAME)}/trials/{site.results(HTML_NAME)[0]['id']}")
    assert "<b id=injected>a warning</b>" in page.text(panel("Compiler log"))


def test_a_breach_of_the_policy_is_refused_and_noticed(page, site):
    page.open("campaigns")
    page.run("document.body.setAttribute('style', 'display: none')")
    assert "Content Security Policy" in "".join(until(page.console_errors))
    assert page.find("h1").is_displayed()


def test_wrong_addresses_are_explained(page, site):
    for view, explanation in {
        "nowhere": "no such page",
        "campaigns/absent%": "absent%",
        "campaigns/recorded/nothing": "no such view",
        "campaigns/recorded?target=0": "no such shape",
        "campaigns/recorded/trials/999999": "Not found",
        "campaigns/recorded?max_error=tight": "tight",
        "campaigns/recorded/parameters?where=ABSENT:1&x=ABSENT": "ABSENT",
        "campaigns/recorded/trials?sort=luck": "luck",
    }.items():
        page.open(view)
        assert explanation in page.text(".state"), view
    page.click("Reset the view")
    assert len(page.table("Trials")) == 50
    page.excuse("400", "404")


def test_keys_move_between_views(page, site):
    page.open("campaigns/recorded?max_error=2e-3")
    page.press("3")
    assert page.view() == "campaigns/recorded/trials?max_error=2e-3"
    page.focus(page.find(".tabs [aria-current=true]"))
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert page.focused().text == page.text(".tabs [aria-current=true]") == "Roofline"
    page.press("g", "f", Keys.TAB)
    assert (page.text("h1"), page.focused().text) == ("Fleet", "New campaign")
    page.press("?")
    assert "other theme" in page.text("dialog")
    page.press(Keys.ESCAPE)
    until(lambda: not page.all("dialog"))
    assert page.focused().text == "New campaign"


def test_a_redraw_does_not_hide_a_change_of_the_systems_theme(page, site):
    page.open("campaigns")
    page.run("setInterval(() => dispatchEvent(new Event('resize')))")
    for theme in ["dark", "light"] * 10:
        page.prefer(theme)
        until(partial(page.run, f"return document.documentElement.dataset.theme === '{theme}'"), 20)


def test_the_theme_follows_the_system_until_it_is_chosen(page, site):
    def colours():
        return page.run(
            """return [getComputedStyle(document.documentElement).backgroundColor,
                       Chart.getChart(document.querySelector("canvas")).data.datasets[1].borderColor]"""
        )

    page.open("campaigns/recorded")
    light = colours()
    page.prefer("dark")
    until(lambda: all(a != b for a, b in zip(colours(), light, strict=True)))
    page.press("t")
    page.reload()
    assert colours() == light
