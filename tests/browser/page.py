"""The dashboard in a browser, as a user handles it."""

import os
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

CHROMIUM_FLAGS = [
    "--headless=new",
    "--no-sandbox",  # it refuses to run as root otherwise
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-dev-shm-usage",
    "--window-size=1440,1000",
]
READ_TABLE = """
const table = document.querySelector(`table[aria-label="${arguments[0]}"]`);
const texts = (row) => [...row.cells].map((cell) => cell.innerText.trim());
return table && [...table.rows].map(texts);
"""
READ_CHART = """
const chart = Chart.getChart(document.querySelector(`canvas[aria-label^="${arguments[0]}"]`));
const points = ({label, data}) => [label, data.map(({x, y}) => [x, y])];
return {
    axes: [chart.options.scales.x.title.text, chart.options.scales.y.title.text],
    ...Object.fromEntries(chart.data.datasets.map(points)),
};
"""


def until(condition, seconds=60):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except (NoSuchElementException, StaleElementReferenceException):
            pass
        time.sleep(0.03)
    raise TimeoutError("the condition never held")


def panel(title):
    return f'section[aria-label="{title}"]'


class Page:
    def __init__(self, driver, url, downloads):
        self.driver, self.url, self.downloads = driver, url, downloads
        self.run = driver.execute_script
        saving = {"behavior": "allow", "downloadPath": str(downloads)}
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        if latency := os.environ.get("TILETUNE_TEST_LATENCY_MS"):  # brings out a test's races
            driver.set_network_conditions(latency=int(latency), throughput=10**9)

    def reset(self, token):
        self.driver.get(f"{self.url}/dashboard/icon.svg")
        self.run("localStorage.clear(); sessionStorage.clear()")
        self.run("sessionStorage['tiletune.token'] = arguments[0]", token)
        self.leave()
        self.resize(1440)
        self.prefer("light")
        self.console_errors()

    def resize(self, width):
        size = {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def prefer(self, theme):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def leave(self):
        self.driver.get("about:blank")

    def open(self, view, url=None):
        self.driver.get(f"{url or self.url}/#/{view}")
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def settle(self):
        """Waits until all that the view asked for is drawn."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        self.find('main[aria-busy="false"]')

    def find(self, selector):
        return until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector))

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector="main"):
        return self.find(selector).text

    def sees(self, text, selector="body"):
        """Waits for the text, and then for the rest of the view that came with it."""
        until(lambda: text in self.text(selector))
        self.settle()

    def control(self, label, within="body"):
        script = """return [...document.querySelectorAll(`${arguments[1]} :is(a, button)`)]
                        .find((element) => element.textContent === arguments[0])"""
        return until(lambda: self.run(script, label, within))

    def click(self, label, within="body"):
        self.control(label, within).click()
        self.settle()

    def choose(self, name, label):
        Select(self.find(f'select[name="{name}"]')).select_by_visible_text(label)
        self.settle()

    def fill(self, name, text):
        self.find(f'[name="{name}"]').send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text)
        self.settle()

    def press(self, *keys, held=None):
        for key in keys:
            actions = ActionChains(self.driver)
            if held:
                actions.key_down(held).send_keys(key).key_up(held).perform()
            else:
                actions.send_keys(key).perform()
            self.settle()

    def focus(self, element):
        self.run("arguments[0].focus()", element)

    def focused(self):
        return self.driver.switch_to.active_element

    def mouse(self):
        return ActionChains(self.driver, duration=0)

    def view(self):
        return self.driver.current_url.partition("#/")[2]

    def table(self, label):
        """Its rows, each by the columns' titles."""
        titles, *rows = self.cells(label)
        return [dict(zip(titles, row, strict=True)) for row in rows]

    def cells(self, label):
        return until(lambda: self.run(READ_TABLE, label))

    def chart(self, label):
        """The titles of its "axes", and each series' points."""
        return self.run(READ_CHART, label)

    def facts(self, within="main"):
        terms, values = self.all(f"{within} dt"), self.all(f"{within} dd")
        return {term.text: value.text for term, value in zip(terms, values, strict=True)}

    def download(self, label):
        """Presses a button, and gives the name and the bytes of the file that it saves."""
        self.control(label).click()
        saved = until(lambda: [p for p in self.downloads.glob("[!.]*") if "crdown" not in p.name])[
            0
        ]
        content = until(saved.read_bytes)
        saved.unlink()
        return saved.name, content

    def sign_in(self, token):
        self.fill("secret", token + Keys.ENTER)
        self.sees("Sign out")

    def console_errors(self):
        """Those since the last call. Breaches of the content security policy are among them."""
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["level"] in ("SEVERE", "WARNING")]

    def excuse(self, *marks):
        """Chromium logs each request that fails. Takes those with a mark as expected."""
        others = [error for error in self.console_errors() if not any(m in error for m in marks)]
        assert not others, others

    def describe(self):
        return "\n".join(
            [self.driver.current_url, self.text("body")[:1500], *self.console_errors()]
        )


def chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "chromium and chromium-driver must be installed"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    return webdriver.Chrome(service=Service(driver), options=options)


@contextmanager
def open_page(url):
    with tempfile.TemporaryDirectory(prefix="tiletune-downloads-") as folder, chromium() as driver:
        yield Page(driver, url, Path(folder))
