"""Helpers that the viewer's tests share."""

import http.client
import json
import re
from urllib.parse import urlencode, urlsplit

from tests.support.processes import eventually

ODD_NAME = '<script>alert("&amp;")</script>'


def token_of(served):
    return served.url.rpartition("token=")[2]


def fetch(served, path, method="GET", **headers):
    """Sends the path unchanged, and returns the response with its text in `body`."""
    connection = http.client.HTTPConnection(urlsplit(served.url).netloc)
    headers = {"Authorization": f"token {token_of(served)}"} | headers
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.body = response.read().decode()
    connection.close()
    return response


def answer(served, path, status=200, **parameters):
    """Repeats an API request until the viewer has done the work, and returns its JSON."""

    def ready():
        response = fetch(served, f"/api/{path}?{urlencode(parameters)}")
        return response.status != 202 and response

    response = eventually(ready, path)
    assert response.status == status, response.body
    return json.loads(response.body)


def poll_often(page):
    """Shortens the seconds between a page's polls of the server. Call it before `goto`."""
    page.add_init_script(
        """{
          const wait = window.setTimeout;
          window.setTimeout = (work, delay) => wait(work, delay >= 2000 ? 400 : delay);
        }"""
    )


class HeldRequests:
    """Holds back the requests for this path that the page makes from now on."""

    def __init__(self, page, path):
        self._page, self._routes, self._is_holding = page, [], True
        page.route(re.compile(f"/api/{path}"), lambda route: self._take(route))

    def wait(self):
        while not self._routes:
            self._page.wait_for_timeout(10)

    def release(self):
        """Returns once the page has had time to act on the answers."""
        self._is_holding = False
        for route in self._routes:
            route.fulfill(response=route.fetch())
        self._page.wait_for_timeout(500)

    def _take(self, route):
        if self._is_holding:
            self._routes.append(route)
        else:
            route.continue_()


def fits(page):
    """Whether nothing sticks out at the side of a phone's screen."""
    page.set_viewport_size({"width": 375, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") == 375
