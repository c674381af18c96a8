"""Reading a JSON API: with verified TLS, a deadline, and a pause when it is throttled."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

import requests

from saltern.errors import SalternError
from saltern.providers.systems import ca_file

TRIES = 5
LONGEST_PAUSE = 30
_BUSY = (429, 502, 503, 504)


class Api:
    def __init__(self, url: str, settings: Mapping[str, Any], timeout: float) -> None:
        self.session, self._url, self._timeout = requests.Session(), url, timeout
        # False, or the file of trusted certificates.
        self.verify = settings["verify_ssl"] and ca_file(settings)

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, params=query)

    def pages(self, path: str, sent: str, asked: str, **query: Any) -> Iterator[Any]:
        """Each page. The key `sent` in one holds what the parameter `asked` needs for the next."""
        seen = set()
        while True:
            yield (page := self.get(path, **query))
            if not (cursor := page.get(sent)):
                return
            if cursor in seen:
                raise SalternError(f"{self._url}{path} gives the same page again")
            seen.add(cursor)
            query[asked] = cursor

    def request(self, method: str, path: str, **details: Any) -> Any:
        """The answer's JSON. No error quotes a body, which may hold a login."""
        url = self._url + path
        for attempt in range(TRIES):
            answer = self.session.request(
                method,
                url,
                verify=self.verify,
                timeout=self._timeout,
                allow_redirects=False,
                **details,
            )
            # Google throttles with 403.
            is_busy = answer.status_code in _BUSY or (
                answer.status_code == 403 and "ratelimitexceeded" in answer.text.lower()
            )
            if not is_busy or attempt == TRIES - 1:
                break
            wish = answer.headers.get("Retry-After", "")
            time.sleep(min(int(wish) if wish.isdecimal() else 2**attempt, LONGEST_PAUSE))
        if answer.status_code != 200:
            raise SalternError(f"{url} answered {answer.status_code} {answer.reason}")
        return answer.json()

    @property
    def environment(self) -> dict[str, str]:
        """What has a stock module's own use of `requests` trust the same certificates."""
        return dict.fromkeys(("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), self.verify or "")
