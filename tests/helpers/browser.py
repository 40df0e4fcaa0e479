"""Opens pages in a headless Chromium that is already installed, so that nothing is downloaded."""

import json
import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait

import fedtempo

CHROMIUM, DRIVER = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"


@contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS.split(), "disable-sync", "window-size=800,900", *["no-sandbox"] * root]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


def visit(driver, path):
    """Wait until the page has drawn its charts. Return its complaints, and all that it asked for but itself."""
    driver.get("about:blank")
    driver.get_log("performance"), driver.get_log("browser")
    driver.get(path.absolute().as_uri())
    complaints = []

    def settled(_):
        complaints.extend(entry["message"] for entry in driver.get_log("browser"))
        return complaints or driver.execute_script("return 'drawn' in document.body.dataset")

    WebDriverWait(driver, 60, 0.05).until(settled)
    settled(driver)
    events = (json.loads(entry["message"])["message"] for entry in driver.get_log("performance"))
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    return complaints, [url for url in urls if url != path.absolute().as_uri() and not url.startswith("data:")]


def show(driver, results, folder):
    """Save the results, and open the report of their folder."""
    page = fedtempo.report(results.save(folder)).save(folder / "report.html")
    complaints, requests = visit(driver, page)
    assert not complaints, complaints
    assert not requests, requests


def too_wide(driver):
    """Return the text of each box, table or chart that does not fit the window."""
    return driver.execute_script("""
        return [...document.querySelectorAll("html, section, .table")]
            .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.innerText.slice(0, 60))""")


def cut_off(driver):
    """Return each label that reaches over the right edge of its chart."""
    return driver.execute_script("""
        const right = (box) => box.getBoundingClientRect().right;
        return [...document.querySelectorAll(".role-mark.mark-text > text")]
            .filter((label) => right(label) > right(label.closest("svg")) + 1)
            .map((label) => label.textContent).filter(Boolean)""")


def overlaps(driver):
    """Return each label in a chart that covers a dot or another label."""
    return driver.execute_script("""
        const meet = (a, b) =>
            a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
        return [...document.querySelectorAll("svg.marks")].flatMap((chart) => {
            const marks = [...chart.querySelectorAll(".role-mark.mark-text > text, .role-mark.mark-symbol > path")];
            const boxes = marks.map((mark) => mark.getBoundingClientRect());
            const covers = (at) => boxes.some((box, other) => other !== at && meet(box, boxes[at]));
            return marks.filter((mark, at) => mark.textContent && covers(at)).map((mark) => mark.textContent);
        })""")
