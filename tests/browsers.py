"""Firefox under Selenium, with methods that wait for elements and texts."""

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

# One script checks all matches. Separate calls could skip the first if several appear at once.
_FIND_VISIBLE_SCRIPT = """return [...document.querySelectorAll(arguments[0])]
    .find((element) => element.checkVisibility() && element.getBoundingClientRect().height > 0)"""
_GET_TEXTS_SCRIPT = """return [...document.querySelectorAll(arguments[0])]
    .filter((element) => element.checkVisibility())
    .map((element) => element.innerText.trim().replace(/\\s+/g, " "))"""


class Firefox(webdriver.Firefox):
    def __init__(self, binary, driver, downloads):
        self.downloads = downloads
        options = webdriver.FirefoxOptions()
        options.binary_location = binary
        options.add_argument("-headless")
        preferences = {
            "browser.download.folderList": 2,
            "browser.download.dir": str(downloads),
            # Disable DNS and proxies. The tests only need their own server's loopback IP address.
            "network.dns.disabled": True,
            "network.proxy.type": 0,
        }
        for name, value in preferences.items():
            options.set_preference(name, value)
        super().__init__(options, webdriver.FirefoxService(driver))
        self.set_window_size(1280, 800)

    def wait_until(self, condition):
        return WebDriverWait(self, 60, 0.1).until(lambda _: condition())

    def find_visible(self, selector):
        """Wait for a visible element that matches `selector`, and return the first."""
        return self.wait_until(lambda: self.execute_script(_FIND_VISIBLE_SCRIPT, selector))

    def get_texts(self, selector):
        return self.execute_script(_GET_TEXTS_SCRIPT, selector)

    def expect_texts(self, selector, *expected_texts):
        """Wait until the visible elements that match `selector` have `expected_texts`."""
        self.wait_until(lambda: self.get_texts(selector) == list(expected_texts))
