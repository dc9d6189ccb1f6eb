"""A listener on this machine, which sends the browser to the host and takes its answer."""

import html
import queue
import sys
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from regreen.errors import RegreenError
from regreen.providers.setting_up import Created, Registration

_PATIENCE_SECONDS = 3600
_PAGE = (
    '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
    '<title>regreen</title><body style="font: 18px/1.5 system-ui; max-width: 34em; margin: 20vh auto">{}'
)


def through_browser(registration: Registration) -> Created:
    endings: queue.SimpleQueue[Created | RegreenError] = queue.SimpleQueue()
    first = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Any page and any user of this machine can make requests here, but cannot know the state.
            if not registration.is_ours(self.path):
                self.answer(403, _PAGE.format("Use the address that <code>regreen setup</code> printed."))
            elif not self.path.startswith("/created?"):
                self.answer(200, registration.page(f"{here}/created"))
            elif first.acquire(blocking=False):
                self.finish_set_up()
            else:
                self.answer(409, _PAGE.format("This was done already. See the terminal."))

        def finish_set_up(self) -> None:
            ending: Created | RegreenError
            try:
                ending = registration.finish(self.path)
                link = f'<a href="{html.escape(ending.install_url)}">install it on your repositories</a>'
                status, words = 200, f"<h1>The App is created</h1>Now {link}."
            except RegreenError as error:
                ending, status, words = error, 502, html.escape(str(error))
            try:
                self.answer(status, _PAGE.format(words))
            finally:
                endings.put(ending)

        def answer(self, status: int, page: str) -> None:
            self.send_response(status)
            self.send_header("content-type", "text/html; charset=utf-8")
            self.send_header("content-length", str(len(page.encode())))
            self.end_headers()
            self.wfile.write(page.encode())

        def log_message(self, *_: object) -> None:
            """The address holds the code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        here = f"http://127.0.0.1:{server.server_port}"
        start = f"{here}/?state={registration.state}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        print(
            f"Create the App in your browser: {start}\n"
            "If this machine has none, press Ctrl-C and add --no-browser.",
            file=sys.stderr,
        )
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(start,), daemon=True).start()
        try:
            ending = endings.get(timeout=_PATIENCE_SECONDS)
        except queue.Empty:
            raise RegreenError(
                "No App was created within the hour that GitHub allows. Start again."
            ) from None
        finally:
            server.shutdown()
    if isinstance(ending, RegreenError):
        raise ending
    return ending
