"""Parallel coordinates, importance and the heat map."""

from page import panel
from selenium.webdriver.common.keys import Keys

PARALLEL = panel("Parallel coordinates")


def axis(page, name):
    return page.find(f'.track[aria-label="{name}"]')


def brushed(page):
    return int(page.text(f"{PARALLEL} .note").split()[0])


def lines(page):
    return page.run("return document.querySelector('.parallel canvas').toDataURL()")


def having(results, name, *values):
    return [row for row in results if row["config"][name] in values]


def test_brushes_choose_trials(page, site):
    page.open("campaigns/recorded/parameters")
    results, unbrushed = site.results("recorded"), lines(page)
    assert not page.all('.track[aria-label="PATH"]'), "it is the same in every trial"

    low = page.mouse().move_to_element_with_offset(axis(page, "LOW"), 0, -140)
    low.click_and_hold().move_by_offset(0, 140).release().perform()
    page.settle()
    routed = having(results, "LOW", "int8", "int8_fp8")
    assert brushed(page) == len(routed) < len(results) and lines(page) != unbrushed

    time = page.mouse().move_to_element_with_offset(axis(page, "Time (ms)"), 0, 0)
    time.click_and_hold().move_by_offset(0, 200).release().perform()
    page.reload()
    quick = [row for row in routed if row["ms"] <= float(page.view().split("ms_to=")[1])]
    assert 0 < brushed(page) == len(quick) < len(routed)

    page.click("List these trials")
    assert page.text(".pager span").endswith(f" of {len(quick)}")
    page.driver.back()
    page.click("Clear all")
    assert brushed(page) == len(results) and not page.all(".brush")


def test_brushing_by_keys(page, site):
    page.open("campaigns/recorded/parameters")
    results = site.results("recorded")
    page.focus(axis(page, "TILE_N"))
    page.press(Keys.UP)
    assert brushed(page) == len(having(results, "TILE_N", 64))
    page.press(Keys.UP, held=Keys.SHIFT)
    page.press(Keys.UP)
    assert brushed(page) == len(having(results, "TILE_N", 96, 128))
    assert page.focused().get_attribute("aria-valuetext") == "96, 128"
    page.press(Keys.ESCAPE)
    assert brushed(page) == len(results)


def test_importance_chooses_the_heat_map(page, site):
    page.open("campaigns/recorded/parameters")
    first, second, third = (label.text for label in page.all(".importance .label")[:3])
    assert first == "LOW" and page.cells(f"Best time by {first} and {second}")
    page.all(".importance")[2].click()
    assert page.cells(f"Best time by {third} and {first}")
    page.open("campaigns/few/parameters")
    assert "Not known yet" in page.text(panel("Importance"))


def test_heat_map_has_the_best_of_each_pair(page, site):
    page.open("campaigns/recorded/parameters")
    page.choose("x", "TILE_N")
    page.choose("y", "LOW")
    page.reload()
    *rows, (_, *tiles) = page.cells("Best time by TILE_N and LOW")
    results = site.results("recorded")
    assert tiles == ["64", "96", "128"] and len(rows) == 3
    for low, *cells in rows:
        for tile, cell in zip(tiles, cells, strict=True):
            times = [row["ms"] for row in having(having(results, "LOW", low), "TILE_N", int(tile))]
            assert cell == (f"{min(times):.3f}" if times else "")
    page.find(".heatmap .best").click()
    assert page.table("Trials")[0]["Trial"] == str(results[0]["id"])
