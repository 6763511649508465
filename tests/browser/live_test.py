"""Live updates, and losing the server or its database."""

from contextlib import ExitStack

from page import panel, until
from relay import relay
from site_under_test import command, free_port


def await_more_trials(page):
    def count():
        return page.text(f"{panel('Parallel coordinates')} .note")

    before = count()
    until(lambda: count() != before)


def test_a_queued_campaign_says_what_it_waits_for(page, site):
    page.open("campaigns")
    site.fleet.submit("examples/saxpy", "--name", "choosy", "--device", "Rare")
    try:
        page.sees("Waiting for a worker: no worker")
        page.open("campaigns/choosy")
        page.sees("Waiting for a worker: no worker", ".callout")
        page.leave()
    finally:
        command("delete", "choosy")


def test_a_new_campaign_appears_and_advances(page, site):
    page.open("campaigns")
    page.sees("Live", ".connection")

    def newest():
        return page.table("Campaigns")[0]

    with site.slow_campaign("growing"):
        until(lambda: newest()["Campaign"].startswith("growing") and newest()["Time left"] != "–")
        before = newest()["Trials"]
        assert before.endswith(" of 1,272")
        until(lambda: newest()["Trials"] != before)
        page.click("growing")
        drawn = len(page.chart("Best time so far")["Trials"])
        until(lambda: len(page.chart("Best time so far")["Trials"]) > drawn)

        page.fill("max_error", "2e")
        typed_in, drawn = page.focused(), len(page.chart("Best time so far")["Trials"])
        until(lambda: len(page.chart("Best time so far")["Trials"]) > drawn)
        assert page.focused() == typed_in and typed_in.get_attribute("value") == "2e"
    page.sees("Not found")
    page.leave()
    page.excuse("404")


def test_updates_leave_a_half_made_brush_alone(page, site):
    with site.slow_campaign("busy"):
        until(lambda: site.get("campaigns/busy")["trials"] > 5)
        page.open("campaigns/busy/parameters")
        page.run("scrollTo(0, 40)")
        axis = page.find('.track[aria-label="Time (ms)"]')
        page.mouse().click_and_hold(axis).move_by_offset(0, 80).perform()
        await_more_trials(page)
        assert round(page.find(".brush").rect["height"]) == 80 and "ms_to" not in page.view()
        assert page.focused() == axis and page.run("return scrollY") == 40
        page.mouse().release().perform()
        until(lambda: "ms_from" in page.view() and "ms_to" in page.view())
        page.leave()


def test_it_says_when_the_server_is_gone_and_catches_up(page, site):
    port = free_port()
    dashboard = ["dashboard", "--port", port, "--no-browser"]
    with site.other_server(port, *dashboard) as url:
        page.open("releases", url)
        page.sign_in(site.fleet.read_token)
        page.sees("Live", ".connection")
    page.sees("The server does not answer", ".banner")
    assert [row["Release"] for row in page.table("Releases")] == ["v1"], "what it had stays"
    page.click("Campaigns")
    assert "No connection" in page.text()

    with site.slow_campaign("meanwhile"), site.other_server(port, *dashboard):
        page.sees("meanwhile")
        until(lambda: not page.all(".banner") and page.text(".connection") == "Live")
        page.leave()
    page.excuse("net::ERR_")


def test_it_says_when_the_database_is_away(page, site):
    port, database_port = free_port(), free_port()
    database = f"host=127.0.0.1 port={database_port} user=tiletune dbname=postgres"
    way = database_port, site.fleet.home / "cluster/.s.PGSQL.5432"
    with ExitStack() as servers:
        with relay(*way):
            dashboard = ["dashboard", "--port", port, "--no-browser", "--db", database]
            page.open("campaigns/few", servers.enter_context(site.other_server(port, *dashboard)))
            page.sign_in(site.fleet.read_token)
            page.sees("Live", ".connection")
        page.sees("cannot reach its database", ".banner")
        page.click("Trials")
        page.find(".state.failure")
        with relay(*way):
            assert len(page.table("Trials")) == 5
            page.sees("Live", ".connection")
            page.leave()
    page.excuse("503")
