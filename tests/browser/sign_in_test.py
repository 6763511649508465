"""The link that `tiletune dashboard` makes."""

import os
import subprocess
from contextlib import contextmanager

from page import until
from service import PROGRAM
from site_under_test import free_port


@contextmanager
def dashboard(port, *options, **variables):
    """Gives the link that it prints."""
    command = [PROGRAM, "dashboard", "--port", str(port), *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | variables
    ) as process:
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.terminate()


def test_the_page_that_a_browser_is_given_signs_it_in(page, site):
    browser, opened = site.fleet.home / "browser", site.fleet.home / "opened"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" >"{opened}"\n')
    browser.chmod(0o755)
    with dashboard(free_port(), BROWSER=str(browser)) as link:
        url = link.partition("/#")[0]
        page.open("campaigns", url)
        assert "Sign in to see" in page.text() and "recorded" not in page.text()

        page.driver.get("file://" + until(lambda: opened.exists() and opened.read_text()))
        page.sees("recorded")
        page.sees("Live", ".connection")
        assert page.driver.current_url == f"{url}/#/campaigns"

        first = page.driver.current_window_handle
        page.driver.switch_to.new_window("tab")
        page.open("campaigns/few", url)
        page.sees("Speed-error frontier")
        page.driver.close()
        page.driver.switch_to.window(first)
        page.leave()


def test_a_link_ends_with_its_dashboard_and_the_next_one_takes_over(page, site):
    port = free_port()
    with dashboard(port, "--no-browser") as link:
        page.driver.get(link)
        page.sees("recorded")
    with dashboard(port, "--no-browser") as link:
        page.sees("Sign in to see")
        page.sees("earlier dashboard")
        page.driver.get(link)
        page.sees("recorded")
        page.sees("Live", ".connection")
        assert "token" not in page.driver.current_url
        page.leave()
    page.excuse("net::ERR_", "401")
